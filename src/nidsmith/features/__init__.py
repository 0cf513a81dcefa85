"""Features that nidsmith derives itself: the view that all meters share, and what a host did lately."""
