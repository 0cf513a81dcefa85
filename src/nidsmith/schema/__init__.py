"""What a valid flow is, and what an attacker may change. Built-in definitions are data files."""
