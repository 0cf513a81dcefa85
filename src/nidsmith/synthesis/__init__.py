"""Methods that make new rows of one class. `base` holds the contract, and `registry` the list."""
