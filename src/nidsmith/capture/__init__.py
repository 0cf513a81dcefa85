"""Packets to flows: capture files, the flow meter, and a simulated capture."""
