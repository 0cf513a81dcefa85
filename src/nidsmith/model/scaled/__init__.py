"""Saved scorers that read scaled, one-hot rows."""
