"""A grid of training options, run on the same splits: what `compare` does."""
