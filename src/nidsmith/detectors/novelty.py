"""A score of how unlike benign traffic a row is, learnt from benign rows alone."""

import numpy as np

from nidsmith.detectors.boost import boost_trees
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.trees import TreeEnsemble

_MAX_ROWS = 30_000


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    """Boosted trees that tell benign rows from copies in which some cells were replaced."""
    random = np.random.default_rng(seed)
    benign = examples.rows[random.permutation(np.flatnonzero(examples.labels == 0))[:_MAX_ROWS]]
    odd = benign.copy()
    for column in odd.T:
        changed = random.random(len(odd)) < 0.3
        column[changed] = random.choice(np.unique(column), changed.sum())
    targets = np.repeat([0, 1], len(benign))
    return boost_trees(np.concatenate([benign, odd]), targets, np.ones(len(targets)), seed, rounds=60)
