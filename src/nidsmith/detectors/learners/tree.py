"""A single decision tree: quick and readable, but its few distinct scores make a coarse threshold."""

from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.baselines import finite
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import from_scikit_learn


def fit(examples: Examples, seed: int, **settings: Any) -> TreeEnsemble:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(**{"random_state": seed, "max_depth": 16, **settings})
    nodes = tree.fit(finite(examples.rows), examples.labels, examples.weights).tree_
    # Each node takes two rows' worth of its parent's shares, which grades pure leaves by their size. All
    # scoring 0 or 1, they would leave no threshold to choose.
    shares, pull = nodes.value[:, 0], 2 / (2 + nodes.n_node_samples[:, None])
    for parent in np.flatnonzero(nodes.children_left >= 0):
        children = [nodes.children_left[parent], nodes.children_right[parent]]
        shares[children] += (shares[parent] - shares[children]) * pull[children]
    return from_scikit_learn(tree, tree.classes_, len(examples.classes))
