"""A trained model: scoring, thresholds and the file. Scoring trees imports no training library."""
