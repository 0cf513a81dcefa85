"""The learners, and the builder that makes a model of them."""
