"""The names of the methods, apart from their code so that `--help` need not load it."""

DEFAULT_METHOD = "trees"
METHODS = ("trees", "gan", "wgan", "wgan-gp", "cgan", "ctgan", "smote", "oversample")
