"""Measurements of detectors and of synthetic rows, on observed rows only."""
