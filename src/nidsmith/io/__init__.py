"""The one way in, for tables, logs, captures and pipes, and the writers."""
