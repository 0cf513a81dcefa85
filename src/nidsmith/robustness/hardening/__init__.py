"""Heads that hold under a threat model."""
