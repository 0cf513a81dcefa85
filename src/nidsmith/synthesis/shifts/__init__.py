"""Shifted rows: the same flows as another network would show them."""
