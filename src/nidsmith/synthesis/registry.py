"""The one registry of synthesizers. A method's code is loaded on first use, so `--help` stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nidsmith.errors import InputError

if TYPE_CHECKING:
    from nidsmith.synthesis.base import Synthesizer

DEFAULT_METHOD = "trees"
METHODS = {
    "trees": "chain:TreeChain",
    "gan": "gans:Gan",
    "wgan": "gans:Wgan",
    "wgan-gp": "gans:WganGp",
    "cgan": "gans:Cgan",
    "ctgan": "ctgan:Ctgan",
    "smote": "baselines:Smote",
    "oversample": "baselines:Oversample",
}
# For augmentation: choose among methods on validation rows, or add nothing.
AUTO, NONE = "auto", "none"
AUGMENT_CHOICES = (AUTO, NONE, *METHODS)


def synthesizer(method: "str | Synthesizer" = DEFAULT_METHOD, rows: int | None = None) -> "Synthesizer":
    """The method with its default settings, or the default method if `rows` rows are too few for it."""
    if not isinstance(method, str):
        return method if rows is None or rows >= method.min_rows else synthesizer()
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
    return synthesizer(resolve_name(f"nidsmith.synthesis.generators.{METHODS[method]}")(), rows)
