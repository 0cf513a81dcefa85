"""Every synthesizer by name."""

from nidsmith.errors import InputError
from nidsmith.synthesis.base import Synthesizer
from nidsmith.synthesis.generators.baselines import Oversample, Smote
from nidsmith.synthesis.generators.chain import TreeChain
from nidsmith.synthesis.generators.ctgan import Ctgan
from nidsmith.synthesis.generators.gans import Cgan, Gan, Wgan, WganGp
from nidsmith.synthesis.names import DEFAULT_METHOD, METHODS

_KINDS = {kind.name: kind for kind in (TreeChain, Gan, Wgan, WganGp, Cgan, Ctgan, Smote, Oversample)}


def synthesizer(method: str | Synthesizer = DEFAULT_METHOD, rows: int | None = None) -> Synthesizer:
    """The method with its default settings, or the default method if `rows` rows are too few for it."""
    if isinstance(method, str):
        if method not in _KINDS:
            raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
        method = _KINDS[method]()
    return method if rows is None or rows >= method.min_rows else _KINDS[DEFAULT_METHOD]()
