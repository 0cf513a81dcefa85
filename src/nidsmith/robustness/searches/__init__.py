"""Ways to propose changed rows. A search never grades itself: its SearchState does."""
