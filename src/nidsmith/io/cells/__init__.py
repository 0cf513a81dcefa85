"""From the cells of one column to typed values."""
