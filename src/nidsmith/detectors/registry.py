"""The one registry of detectors: from what a user chose to the functions that fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from nidsmith.detectors.examples import Examples
from nidsmith.errors import InputError
from nidsmith.model.own.conversion import NO_TREES, unsaved
from nidsmith.model.own.families import family_of
from nidsmith.model.scorer import Scorer
from nidsmith.model.settings import CLASSIFIERS, DETECTORS, OWN, TrainingSettings

Fit = Callable[[Examples, int], Scorer]


@dataclass(frozen=True)
class Learner:
    """Each function takes examples and a seed. `fit_namer` is None if the scorer names classes itself."""

    fit: Fit
    fit_namer: Fit | None = None


def learner(settings: TrainingSettings) -> Learner:
    name = settings.detector
    if name in DETECTORS:
        module = import_module(f"nidsmith.detectors.learners.{name}")
        fit = partial(module.fit, **settings.detector_settings)
        return Learner(
            partial(_blaming, name, fit) if settings.detector_settings else fit,
            getattr(module, "fit_namer", None),
        )
    from nidsmith.detectors.learners import own

    classifier = _made_anew(settings) if settings.classifier is None else settings.classifier
    fit, namer = (partial(_blaming, name, partial(each, classifier)) for each in (own.fit, own.fit_namer))
    family = family_of(classifier)
    return Learner(fit, namer if family and family.boosted else None)


def require_saveable(settings: TrainingSettings) -> None:
    """Stop before work starts if the detector can only work in memory."""
    if settings.classifier is not None and family_of(settings.classifier) is None:
        raise InputError(unsaved(type(settings.classifier).__name__, NO_TREES))


def _made_anew(settings: TrainingSettings) -> Any:
    name, given = settings.detector, settings.detector_settings
    if name not in CLASSIFIERS:
        raise InputError(
            f"The {name.removeprefix(OWN)} has to be fitted again, and a model file lacks the object. "
            "Pass the model that training returned, or give benign rows that it was not fitted on."
        )
    try:
        classifier = getattr(import_module(CLASSIFIERS[name]), name)()
    except ImportError as error:
        raise InputError(f"{name} needs the package {CLASSIFIERS[name]}. Install it.") from error
    if unknown := given.keys() - classifier.get_params():
        raise InputError(
            f"{name} has no setting {min(unknown)!r}. It has {', '.join(classifier.get_params())}."
        )
    return classifier.set_params(**given, **({"verbose": -1} if name == "LGBMClassifier" else {}))


def _blaming(name: str, fit: Fit, examples: Examples, seed: int) -> Scorer:
    """A failure of the user's own classifier or settings is theirs to mend, whatever its type."""
    try:
        scorer = fit(examples, seed)
        scorer.check(examples.rows.shape[1])
    except Exception as error:
        raise InputError(
            f"{name.removeprefix(OWN)} cannot be fitted as set ({type(error).__name__}: {error!s:.400}). "
            "Check its settings. It is given an array of numbers, and classes numbered from 0."
        ) from error
    return scorer
