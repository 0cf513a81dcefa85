"""Tree ensembles as arrays, and the compiled loops that run them."""
