"""Classifiers that users bring: as our trees where they can be converted, else as they are, in memory."""
