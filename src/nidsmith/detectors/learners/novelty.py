"""A score of how unlike benign traffic a row is, learnt from benign rows alone."""

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.features.derived import TRAFFIC
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.schema.causes import set_aside

_MAX_ROWS = 30_000
_MAX_COPIES, _ENOUGH_OUTLIERS = 8, 12_000
_CHANGED_CELLS = 4
_FEATURES_OF_A_TREE = 21


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    """Boosted trees that tell benign rows from copies in which a few cells hold other values.

    Being trees, the result is as quick to score, explain and prove as any other head. It cannot find an
    attack whose flows look like benign ones.
    """
    random, index = np.random.default_rng(seed), examples.schema.index
    benign = examples.rows[random.permutation(np.flatnonzero(examples.labels == 0))[:_MAX_ROWS]]
    # On the next network, every host's TCP stack would be news. A context that is hidden is none either.
    unread = set_aside(examples.schema).keys() | {
        name for name in TRAFFIC.names if name in index and np.isnan(benign[:, index[name]]).all()
    }
    columns = np.array([place for name, place in index.items() if name not in unread] or [0])
    benign, features = benign[:, columns], [examples.schema.features[place] for place in columns]
    # With few rows, one copy of each would let the trees learn its accidents.
    copies = int(np.clip(_ENOUGH_OUTLIERS // len(benign), 1, _MAX_COPIES))
    outliers = np.repeat(benign, copies, axis=0)
    chance = min(0.5, _CHANGED_CELLS / benign.shape[1])
    for feature, column in zip(features, outliers.T, strict=True):
        changed = random.random(len(outliers)) < chance
        column[changed] = random.choice(_other_values(column, feature.kind == "category"), changed.sum())
    targets = np.repeat([0, 1], [len(benign), len(outliers)])
    rows, weights = np.concatenate([benign, outliers]), np.where(targets, 1 / copies, 1.0)
    share = min(0.5, _FEATURES_OF_A_TREE / len(columns))
    return boost_trees(
        rows, targets, weights, seed, 100, learning_rate=0.4, feature_fraction=share, lambda_l2=20
    ).reading(columns)


def _other_values(column: np.ndarray, is_category: bool) -> np.ndarray:
    """Each distinct value once, so that rare ones stand out, and values that benign rows never have."""
    seen = np.unique(column)
    finite = seen[np.isfinite(seen)].astype(np.float64)
    if is_category or not len(finite):
        return np.append(np.union1d(seen, np.arange(finite.max(initial=0) + 2)), np.nan)
    step = 0.1 * (finite[-1] - finite[0]) or abs(finite[0]) or 1.0
    beyond = [finite[-1] + step, *([finite[0] - step] if finite[0] else [])]
    return np.concatenate([seen, np.repeat(np.clip(beyond, -1e38, 1e38), 1 + len(seen) // 20)])
