"""A support vector machine with a Gaussian kernel."""

from itertools import combinations
from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import tree
from nidsmith.detectors.learners.baselines import ABSENT, scaled_sample
from nidsmith.model.scaled.kernel import PairwiseKernelMachine
from nidsmith.model.scorer import Scorer
from nidsmith.model.settings import MAX_ROWS


def fit(
    examples: Examples, seed: int, log: bool = True, max_rows: int = MAX_ROWS["svm"], **settings: Any
) -> Scorer:
    from sklearn.svm import SVC

    inputs, rows, labels, weights = scaled_sample(examples, seed, log, max_rows)
    if np.ptp(labels) == 0:  # SVC refuses one class, which a fold of a tiny table may be left with.
        return tree.fit(examples, seed)
    svm = SVC(**{"C": 10.0, **settings}).fit(inputs.one_hot(rows), labels, weights)
    present, count, owners = svm.classes_, len(examples.classes), labels[svm.support_]
    coefficients, duals = np.zeros((len(owners), count)), np.abs(svm.dual_coef_.T)
    for label in present:
        coefficients[np.ix_(owners == label, present[present != label])] = duals[owners == label]
    has_rows = ABSENT * np.isin(np.arange(count), present)
    intercepts = has_rows[:, None] - has_rows
    # With two classes, scikit-learn turns LIBSVM's sign round.
    signed = svm.intercept_ * (-1 if len(present) == 2 else 1)
    for (first, second), intercept in zip(combinations(present, 2), signed, strict=True):
        intercepts[first, second], intercepts[second, first] = intercept, -intercept
    counts, gamma = np.bincount(owners, minlength=count).astype(np.int32), np.array([svm._gamma], np.float64)
    return PairwiseKernelMachine(*inputs, svm.support_vectors_, gamma, coefficients, intercepts, counts)
