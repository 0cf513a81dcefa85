"""A single decision tree: quick and readable, but its few distinct scores make a coarse threshold."""

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.forest_growing import Ranked
from nidsmith.model.tree_import import assemble
from nidsmith.model.trees import TreeEnsemble

MAX_DEPTH = 16


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    # Smoothing grades pure leaves by their size; all scoring 0 or 1, they would leave no threshold to choose.
    draws, rng = np.ones(len(examples)), np.random.default_rng(seed)
    return assemble([Ranked.of(examples).grow(draws, examples.rows.shape[1], rng, MAX_DEPTH, smoothing=2.0)])
