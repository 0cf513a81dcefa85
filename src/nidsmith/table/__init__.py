"""Tables of flows: the rows, their splits and their encodings."""
