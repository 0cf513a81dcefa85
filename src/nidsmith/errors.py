"""Errors that users can act on. A message names the place, the value found, the rule and the remedy."""


class NidsmithError(Exception):
    """Base of every error that nidsmith raises on purpose. The command exits with 2."""


class InputError(NidsmithError, ValueError):
    """A file, table or option cannot be used as it is."""


class ModelFileError(InputError):
    """A saved model is damaged, or was written by a newer release."""


class TrainingError(NidsmithError):
    """Fitting failed, for example because a GAN diverged."""
