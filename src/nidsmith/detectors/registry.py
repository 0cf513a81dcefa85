"""The one registry of detectors: from what a user chose to the functions that fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from nidsmith.detectors.examples import Examples
from nidsmith.model.scorer import Scorer
from nidsmith.model.settings import TrainingSettings

Fit = Callable[[Examples, int], Scorer]


@dataclass(frozen=True)
class Learner:
    """Each function takes examples and a seed. `fit_namer` is None if the scorer names classes itself."""

    fit: Fit
    fit_namer: Fit | None = None


def learner(settings: TrainingSettings) -> Learner:
    module = import_module(f"nidsmith.detectors.{settings.detector}")
    return Learner(module.fit, getattr(module, "fit_namer", None))
