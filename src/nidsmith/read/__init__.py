"""Reading flow files, logs and frames."""
