"""A score of how unlike benign traffic a row is, learnt from benign rows alone."""

import numpy as np

from nidsmith.detectors.boost import boost_trees
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.trees import TreeEnsemble

_MAX_ROWS = 30_000
_CHANGED_CELLS = 4


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    """Boosted trees that tell benign rows from copies in which a few cells hold other values.

    Being trees, the result is as quick to score, explain and prove as any other head. It cannot find an
    attack whose flows look like benign ones.
    """
    random = np.random.default_rng(seed)
    benign = examples.rows[random.permutation(np.flatnonzero(examples.labels == 0))[:_MAX_ROWS]]
    odd = benign.copy()
    chance = min(0.5, _CHANGED_CELLS / benign.shape[1])
    for feature, column in zip(examples.schema.features, odd.T, strict=True):
        changed = random.random(len(odd)) < chance
        column[changed] = random.choice(_other_values(column, feature.kind == "category"), changed.sum())
    targets = np.repeat([0, 1], len(benign))
    rows = np.concatenate([benign, odd])
    return boost_trees(rows, targets, np.ones(len(rows)), seed, 100, learning_rate=0.4, feature_fraction=0.5)


def _other_values(column: np.ndarray, is_category: bool) -> np.ndarray:
    """Each distinct value once, so that rare ones count as odd, and values that benign rows never have."""
    seen = np.unique(column)
    finite = seen[np.isfinite(seen)].astype(np.float64)
    top, bottom = finite.max(initial=0), finite.min(initial=np.inf)
    if is_category:
        return np.concatenate([np.union1d(seen, np.arange(top + 2)), [np.nan]])
    beyond = [min(top + abs(top) + 1, 1e38), max(bottom - abs(bottom) - 1, -1e38)] if len(finite) else [0.0]
    return np.concatenate([seen, np.repeat(beyond[: 1 if bottom == 0 else 2], 1 + len(seen) // 20)])
