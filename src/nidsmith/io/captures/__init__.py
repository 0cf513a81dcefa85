"""Capture files and pipes, through the meter."""
