"""Certified robust recall: bounds on a tree model over boxes of rows."""
