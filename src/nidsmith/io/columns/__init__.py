"""What each column of a table means, and its cells as typed values."""
