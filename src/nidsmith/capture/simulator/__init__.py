"""Simulated captures, for the demo and the tests. They are only ever written to files."""
