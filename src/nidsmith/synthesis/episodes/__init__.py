"""Made-up attacks and their harmless look-alikes, as flow rows with hosts and times. Never packets."""
