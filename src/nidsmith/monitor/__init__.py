"""Running a model on a stream: scoring, drift, alerts and rules."""
