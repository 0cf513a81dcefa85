"""The names of the methods, apart from their code so that `--help` need not load it."""

DEFAULT_METHOD = "trees"
METHODS = ("trees", "gan", "wgan", "wgan-gp", "cgan", "ctgan", "smote", "oversample")
# For augmentation: choose among methods on validation rows, or add nothing.
AUTO, NONE = "auto", "none"
AUGMENT_CHOICES = (AUTO, NONE, *METHODS)
