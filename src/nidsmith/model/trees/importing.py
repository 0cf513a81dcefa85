"""Trees fitted by LightGBM or scikit-learn, turned into a TreeEnsemble that decides exactly as they do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nidsmith.model.trees.ensemble import TreeEnsemble

# LightGBM reads values up to this size as zero, and puts the thresholds around zero exactly there.
_LIGHTGBM_ZERO = float(np.float32(1e-35))


class Tree(NamedTuple):
    """Nodes in any order, the root first. Rows at or below the threshold go left; a leaf's left is -1."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    nan_right: np.ndarray
    value: np.ndarray
    output: int = 0


def assemble(trees: Sequence[Tree]) -> TreeEnsemble:
    bounds = np.cumsum([0, *(len(tree.left) for tree in trees)], dtype=np.int32)
    parts = [_by_level(tree, int(root)) for tree, root in zip(trees, bounds, strict=False)]
    output = np.array([tree.output for tree in trees], np.int32)
    return TreeEnsemble(bounds, output, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _by_level(tree: Tree, root: int) -> tuple[np.ndarray, ...]:
    levels = [np.zeros(1, int)]
    while len(inner := levels[-1][tree.left[levels[-1]] >= 0]):
        levels.append(np.column_stack([tree.left[inner], tree.right[inner]]).ravel())
    order = np.concatenate(levels)
    splits = tree.left[order] >= 0
    left = np.where(splits, 2 * np.cumsum(splits) - 1, np.arange(len(order)))
    return (
        np.where(splits, tree.feature[order], 0).astype(np.int32),
        _float32_at_or_below(np.where(splits, tree.threshold[order], np.inf)),
        splits & tree.nan_right[order],
        (root + left).astype(np.int32),
        tree.value[order].astype(np.float64),
    )


def _float32_at_or_below(thresholds: np.ndarray) -> np.ndarray:
    """Rounding down keeps `x <= threshold` the same for every float32 x."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def from_lightgbm(booster: Any) -> TreeEnsemble:
    """A booster with numeric splits. The outputs are its raw scores."""
    return assemble(lightgbm_trees(booster))


def lightgbm_trees(booster: Any) -> list[Tree]:
    blocks = booster.model_to_string().split("\nend of trees")[0].split("\nTree=")[1:]
    per_round = booster.num_model_per_iteration()
    return [_lightgbm_tree(block, index % per_round) for index, block in enumerate(blocks)]


def _lightgbm_tree(block: str, output: int) -> Tree:
    entries = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)

    def numbers(key: str, kind: type = int) -> np.ndarray:
        return np.array(entries[key].split(), kind)

    value = np.concatenate([numbers("internal_value", float), numbers("leaf_value", float)])
    inner = len(value) // 2

    def per_node(of_inner: np.ndarray, of_leaf: float) -> np.ndarray:
        return np.concatenate([of_inner, np.full(inner + 1, of_leaf)])

    # Leaf i is written as ~i.
    left, right = (np.where(c < 0, inner + ~c, c) for c in (numbers("left_child"), numbers("right_child")))
    threshold, decision = numbers("threshold", float), numbers("decision_type")
    threshold[threshold == -_LIGHTGBM_ZERO] = np.nextafter(-_LIGHTGBM_ZERO, -np.inf)
    # A feature without NaN in training has no default side: LightGBM then reads NaN as zero.
    nan_right = np.where(decision & 8, (decision & 2) == 0, threshold < 0)
    return Tree(
        per_node(left, -1),
        per_node(right, -1),
        per_node(numbers("split_feature"), 0),
        per_node(threshold, 0.0),
        per_node(nan_right, False),
        value[:, None],
        output,
    )


def from_scikit_learn(estimator: Any, class_places: np.ndarray, class_count: int) -> TreeEnsemble:
    """A decision tree or forest classifier. Its class i becomes output class_places[i], a probability."""
    members = getattr(estimator, "estimators_", [estimator])
    placed = np.eye(class_count)[class_places] / len(members)
    return assemble([scikit_learn_tree(each.tree_, each.tree_.value[:, 0] @ placed) for each in members])


def scikit_learn_tree(nodes: Any, value: np.ndarray, output: int = 0) -> Tree:
    splits = nodes.children_left, nodes.children_right, nodes.feature, nodes.threshold
    return Tree(*splits, nodes.missing_go_to_left == 0, value, output)
