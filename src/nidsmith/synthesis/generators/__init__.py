"""Methods that learn one class and make more rows of it."""
