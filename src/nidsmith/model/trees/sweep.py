"""The upper nodes of a tree ensemble as tests on bytes: a vector holds four times as many as floats."""

from typing import NamedTuple

import numpy as np

# A loop over rows takes this many cuts, or tests, in one pass.
CUTS_AT_ONCE, TESTS_AT_ONCE = 8, 4
_CUTS_PER_RANKING = 248


class Sweep(NamedTuple):
    """A ranking replaces a value by the number of its cuts that the value is above.

    `columns` are the features that the trees read, and `slot` is each feature's place among them. Ranking r
    reads `ranked[r]` (a slot), sends NaN above all cuts if `nan_above[r]`, and owns the `cuts` from
    `cut_bounds[r]` on. Tree t owns the tests from `test_bounds[t]` on. Test i moves a row that is at node
    `here[i]` of its tree to `child[i]`, or to the next node if its rank in `ranking[i]` is above `rank[i]`.
    The rows of an `is_deep` tree may not have reached a leaf after that.
    """

    columns: np.ndarray
    slot: np.ndarray
    ranked: np.ndarray
    nan_above: np.ndarray
    cut_bounds: np.ndarray
    cuts: np.ndarray
    test_bounds: np.ndarray
    ranking: np.ndarray
    rank: np.ndarray
    here: np.ndarray
    child: np.ndarray
    is_deep: np.ndarray


def plan_sweep(
    bounds: np.ndarray, feature: np.ndarray, threshold: np.ndarray, nan_right: np.ndarray, left: np.ndarray
) -> Sweep:
    inner = np.flatnonzero(left != np.arange(len(left)))
    is_read = np.bincount(feature[inner], minlength=feature.max() + 1) > 0
    slot, tree = np.maximum(np.cumsum(is_read) - 1, 0), np.searchsorted(bounds, inner, "right") - 1
    # A node's number within its tree has to fit in a byte, and 255 stands for none.
    fits = left[inner] - bounds[tree] < 254
    is_deep = np.bincount(tree[~fits], minlength=len(bounds) - 1) > 0
    nodes, tree = inner[fits], tree[fits]

    values, value_of = np.unique(threshold[nodes], return_inverse=True)
    kinds = (2 * slot[feature[nodes]] + nan_right[nodes]) * len(values) + value_of
    distinct, cut_of = np.unique(kinds, return_inverse=True)
    source, value = np.divmod(distinct, max(len(values), 1))
    rank = (np.arange(len(source)) - np.searchsorted(source, source)) % _CUTS_PER_RANKING
    ranking, firsts = np.cumsum(rank == 0) - 1, source[rank == 0]
    cut_bounds, (cuts,) = _padded(ranking, len(firsts), CUTS_AT_ONCE, [values[value]], [np.inf])
    tests = [ranking[cut_of], rank[cut_of] - 128, nodes - bounds[tree], left[nodes] - bounds[tree]]
    test_bounds, tests = _padded(tree, len(is_deep), TESTS_AT_ONCE, tests, [0, 0, 255, 0])
    # Ranks are signed, since AVX2 compares no unsigned bytes.
    types = np.uint32, np.int8, np.uint8, np.uint8
    tested, above, here, child = (part.astype(kind) for part, kind in zip(tests, types, strict=True))
    return Sweep(
        np.flatnonzero(is_read),
        slot,
        firsts // 2,
        firsts % 2 == 1,
        cut_bounds,
        cuts,
        test_bounds,
        tested,
        above,
        here,
        child,
        is_deep,
    )


def _padded(
    group: np.ndarray, groups: int, multiple: int, arrays: list[np.ndarray], fillers: list[float]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Where each group starts, and the arrays with each group filled up to a multiple. `group` is sorted."""
    bounds = np.append(0, np.cumsum(-(-np.bincount(group, minlength=groups) // multiple) * multiple))
    places = bounds[group] + np.arange(len(group)) - np.searchsorted(group, group)
    filled = [np.full(bounds[-1], filler, array.dtype) for array, filler in zip(arrays, fillers, strict=True)]
    for target, array in zip(filled, arrays, strict=True):
        target[places] = array
    return bounds, filled
