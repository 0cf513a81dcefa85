"""Running for months: logs that grow and rotate, the bookmark, and output that is written as it comes."""
