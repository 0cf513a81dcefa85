"""The one registry of synthesizers. A method's code is loaded on first use, so `--help` stays quick."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from nidsmith.choices import name_and_settings
from nidsmith.errors import InputError
from nidsmith.records import parse

if TYPE_CHECKING:
    from nidsmith.synthesis.base import Synthesizer

# A name, or a name with settings: {"name": "wgan", "steps": 300}.
type Method = str | Mapping[str, Any] | Synthesizer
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


def synthesizer(method: Method = DEFAULT_METHOD, rows: int | None = None) -> Synthesizer:
    """The method, or the default method if `rows` rows are too few for it."""
    chosen, settings = name_and_settings("--method", method)
    found = chosen if hasattr(chosen, "proposer") else _named(chosen)
    if settings:
        known = [name for name in vars(found) if name != "repair"]
        if unknown := sorted(settings.keys() - known):
            raise InputError(
                f"{found.name} has no setting {unknown[0]!r}. It has {', '.join(known) or 'none'}."
            )
        found = parse(type(found), {**vars(found), **settings}, f"The settings of {found.name}")
    return found if rows is None or rows >= found.min_rows else _named(DEFAULT_METHOD)


def _named(name: object) -> Synthesizer:
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"There is no method {name!r:.60}. Choose one of {', '.join(METHODS)}.")
    return resolve_name(f"nidsmith.synthesis.generators.{METHODS[name]}")()
