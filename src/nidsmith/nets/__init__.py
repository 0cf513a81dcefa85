"""Small neural networks in JAX, and the one loop that trains a generator against a critic."""
