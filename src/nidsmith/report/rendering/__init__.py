"""A Document as terminal text or as HTML."""
