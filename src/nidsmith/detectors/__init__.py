"""Fitting, saving and running detectors. Scoring a tree model imports no training library."""
