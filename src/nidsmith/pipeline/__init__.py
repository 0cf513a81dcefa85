"""The steps from input rows to a finished model, which `run` and `train` share."""
