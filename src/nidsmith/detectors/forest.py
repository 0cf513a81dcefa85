"""A random forest: 100 trees on bootstrap samples, each node trying the square root of the features."""

import math

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.forest_growing import Ranked
from nidsmith.executors import open_executor
from nidsmith.model.tree_import import Tree, assemble
from nidsmith.model.trees import TreeEnsemble


def fit(examples: Examples, seed: int, trees: int = 100) -> TreeEnsemble:
    """Trees grow until their leaves are pure, so noisy labels make a large model."""
    ranked, (count, features) = Ranked.of(examples), examples.rows.shape

    def grow(rng: np.random.Generator) -> Tree:
        draws = np.bincount(rng.integers(count, size=count), minlength=count)
        tree = ranked.grow(draws, math.isqrt(features), rng)
        return tree._replace(value=tree.value / trees)

    with open_executor() as pool:
        return assemble(list(pool.map(grow, np.random.default_rng(seed).spawn(trees))))
