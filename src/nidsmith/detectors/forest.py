"""A random forest, fitted by scikit-learn."""

from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.tree_import import from_scikit_learn
from nidsmith.detectors.trees import TreeEnsemble


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    from sklearn.ensemble import RandomForestClassifier

    return fit_with(RandomForestClassifier(100, random_state=seed), examples)


def fit_with(estimator: Any, examples: Examples) -> TreeEnsemble:
    # scikit-learn takes NaN but no infinity, and sums a column in float32 to look for them.
    estimator.fit(np.clip(examples.rows, -1e30, 1e30), examples.labels, sample_weight=examples.weights)
    return from_scikit_learn(estimator, estimator.classes_, len(examples.classes))
