"""A random forest: 100 trees on bootstrap samples, each node trying the square root of the features."""

import math

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.forest_growing import Ranked
from nidsmith.detectors.tree_import import assemble
from nidsmith.detectors.trees import TreeEnsemble


def fit(examples: Examples, seed: int, trees: int = 100) -> TreeEnsemble:
    """Trees grow until their leaves are pure, so noisy labels make a large model."""
    ranked, rng, count = Ranked.of(examples), np.random.default_rng(seed), len(examples)
    tried = math.isqrt(examples.rows.shape[1])
    grown = (
        ranked.grow(np.bincount(rng.integers(count, size=count), minlength=count), tried, rng)
        for _ in range(trees)
    )
    return assemble([tree._replace(value=tree.value / trees) for tree in grown])
