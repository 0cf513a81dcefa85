"""A rule that overrides a tree ensemble, written as one more tree so that proofs and exports hold it too."""

import numpy as np

from nidsmith.model.trees.ensemble import TreeEnsemble

# In log-odds, or as the probability of the benign class: far beyond what the other trees add up to.
VETO = 1e4


def benign_unless_positive(trees: TreeEnsemble, feature: int) -> TreeEnsemble:
    if trees.feature[0] == feature and trees.bounds[1] == 3 and abs(trees.value[1, 0]) == VETO:
        return trees
    return _with_veto(trees, feature, 0, leaf=1)


def benign_above(trees: TreeEnsemble, feature: int, limit: float) -> TreeEnsemble:
    return _with_veto(trees, feature, limit, leaf=2)


def _with_veto(trees: TreeEnsemble, feature: int, limit: float, leaf: int) -> TreeEnsemble:
    values = np.zeros((3, trees.value.shape[1]))
    values[leaf, 0] = -VETO if trees.outputs == 1 else VETO
    return TreeEnsemble(
        np.insert(trees.bounds + 3, 0, 0),
        np.insert(trees.output, 0, 0),
        np.insert(trees.feature, 0, [feature] * 3),
        np.insert(trees.threshold, 0, [limit, np.inf, np.inf]),
        np.insert(trees.nan_right, 0, [False] * 3),
        np.insert(trees.left + 3, 0, [1, 1, 2]),
        np.concatenate([values, trees.value]),
    )
