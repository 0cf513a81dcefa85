"""Ways to propose changed rows. A search never grades itself: robust.trial does."""
