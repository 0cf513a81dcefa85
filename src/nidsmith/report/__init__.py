"""Results as documents, and documents as terminal text or HTML. Nothing here measures anything."""
