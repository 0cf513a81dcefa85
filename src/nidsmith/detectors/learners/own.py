"""Any scikit-learn-style classifier as a detector."""

from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from nidsmith.choices import seeded_copy
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.baselines import ABSENT, finite
from nidsmith.model.own.conversion import NO_TREES, ClassTrees, InMemory
from nidsmith.model.own.families import UnconvertibleError, constant, family_of
from nidsmith.model.scaled.scorer import Inputs, softmax
from nidsmith.model.scorer import Scorer
from nidsmith.model.trees.importing import assemble

_CHECKED_ROWS = 1000
_TINY = 1e-30


def fit(classifier: Any, examples: Examples, seed: int) -> Scorer:
    """A booster tells attack from benign, as `boost` does: only that gives one sum that can be proved."""
    family = family_of(classifier)
    if family and family.boosted:
        return _fitted(classifier, examples, examples.labels > 0, np.array([[-1.0], [1.0]]), seed)
    return _fitted(classifier, examples, examples.labels, np.eye(len(examples.classes)), seed)


def fit_namer(classifier: Any, examples: Examples, seed: int) -> Scorer:
    attacks = examples.take(examples.labels > 0)
    return _fitted(classifier, attacks, attacks.labels - 1, np.eye(len(examples.classes) - 1), seed)


def _fitted(
    classifier: Any, examples: Examples, labels: np.ndarray, outputs: np.ndarray, seed: int
) -> Scorer:
    """`outputs[k]` is what the classifier's score for label k adds to the scorer's outputs."""
    family = family_of(classifier)
    boosted = bool(family and family.boosted)
    present, targets = np.unique(labels.astype(int), return_inverse=True)
    matrix = outputs[present]
    offsets = -ABSENT * boosted * ~matrix.any(axis=0)
    if len(present) < 2:  # Most classifiers refuse one class, which a fold of a tiny table may be left with.
        return assemble([constant(matrix.sum(axis=0) + offsets)])
    copy = seeded_copy(classifier, seed)
    if boosted and str(getattr(copy, "objective", "")).startswith(("multi", "binary")):
        _for_any_classes(copy)
    takes_nan = family is not None and get_tags(copy).input_tags.allow_nan
    prepare = partial(_as_read, takes_nan) if family else Inputs.fit(examples.schema, examples.rows).one_hot
    _fit_weighted(copy, prepare(examples.rows), targets, examples.weights)
    try:
        if family is None:
            raise UnconvertibleError(NO_TREES)
        some = prepare(examples.rows[:: 1 + len(examples) // _CHECKED_ROWS])
        found = ClassTrees.of(copy, some, copy.predict_proba(some))
    except UnconvertibleError as reason:
        score = partial(_scores, copy, prepare, matrix, offsets, boosted)
        return InMemory(score, matrix.shape[1], type(copy).__name__, str(reason))
    if not takes_nan:
        found = ClassTrees([tree._replace(nan_right=tree.threshold < 0) for tree in found.trees], boosted)
    return found.mixed(matrix, offsets)


def _for_any_classes(booster: Any) -> None:
    """With their usual objective, LightGBM and XGBoost fit any number of classes."""
    stated = booster.get_params().keys() & {"objective", "num_class"}
    booster.set_params(**{key: type(booster)().get_params().get(key) for key in stated})


def _as_read(takes_nan: bool, rows: np.ndarray) -> np.ndarray:
    return finite(rows) if takes_nan else np.nan_to_num(finite(rows))


def _fit_weighted(classifier: Any, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    """A classifier that takes no weights gets the heavier rows several times."""
    if "sample_weight" in signature(classifier.fit).parameters:
        classifier.fit(rows, targets, sample_weight=weights)
        return
    repeats = np.maximum(np.rint(weights / weights.mean()), 1).astype(int)
    classifier.fit(rows.repeat(repeats, axis=0), targets.repeat(repeats))


def _scores(
    classifier: Any, prepare: Any, matrix: np.ndarray, offsets: np.ndarray, as_logs: bool, rows: np.ndarray
) -> np.ndarray:
    inputs = prepare(rows)
    if hasattr(classifier, "predict_proba"):
        shares = np.asarray(classifier.predict_proba(inputs), np.float64)
    elif hasattr(classifier, "decision_function"):
        margins = np.reshape(classifier.decision_function(inputs), (len(rows), -1))
        shares = softmax(np.pad(margins, ((0, 0), (len(matrix) - margins.shape[1], 0))))
    else:
        shares = np.eye(len(matrix))[np.asarray(classifier.predict(inputs), int).ravel()]
    return (np.log(shares + _TINY) if as_logs else shares) @ matrix + offsets
