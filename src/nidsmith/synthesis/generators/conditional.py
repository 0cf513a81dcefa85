"""One feature given the features before it: a tree whose leaves hold real rows to borrow from."""

from typing import NamedTuple

import numba
import numpy as np

from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.synthesis.checks import checked

MIN_LEAF_ROWS = 3
# A split stays only if it raises twice the log-likelihood by this much. The best of many splits on pure
# noise seldom does, so independent features are drawn independently, and rows are not memorised.
MIN_EVIDENCE = 7.0
# What an anchor must gain over a donor's own value, for each square root of a leaf's rows.
_ANCHOR_MARGIN = 0.4
_PAIRINGS = 6
_HUGE = 1e30


class Conditional(NamedTuple):
    """A node sends a row to `children[node, row[feature] > threshold]`, until `feature` is -1.

    A leaf owns `size` donors from `start`, and three columns a, b and c as `anchors`. A donor lends
    `a + share * (b - c)`, with its share moved by up to `blur`. According to the anchors, that share is its
    value, its difference or ratio to another feature, or its place between the limits. Where the result is
    not finite, it lends its `value`.
    """

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    start: np.ndarray
    size: np.ndarray
    anchors: np.ndarray
    share: np.ndarray
    blur: np.ndarray
    value: np.ndarray


def fit_conditional(rows: np.ndarray, index: int, known: list[int], rng: np.random.Generator) -> Conditional:
    """`known` are the columns that may be read. The last four hold 0, 1 and the feature's two limits."""
    feature, threshold, children, leaf = _grow(rows, index, known, rng)
    order = np.lexsort((rng.random(len(leaf)), leaf))
    leaf, rows = leaf[order], rows[order]
    values = rows[:, index].copy()
    size = np.bincount(leaf, minlength=len(feature))
    start = size.cumsum() - size
    with np.errstate(all="ignore"):
        anchors, share = _steadiest_way(rows, values, known, leaf, start, size)
        blur = _blur(share, leaf)
    return Conditional(feature, threshold, children, start, size, anchors, share, blur, values)


def read_conditional(arrays: Arrays, prefix: str, columns: int) -> Conditional:
    """`draw` trusts its indices, so all are checked here."""
    feature = checked(arrays, f"{prefix}.feature", np.int64, None)
    nodes, donors = len(feature), len(checked(arrays, f"{prefix}.value", np.float64, None))
    tree = Conditional(
        feature,
        checked(arrays, f"{prefix}.threshold", np.float64, nodes),
        checked(arrays, f"{prefix}.children", np.int64, nodes, 2),
        checked(arrays, f"{prefix}.start", np.int64, nodes, below=donors + 1),
        checked(arrays, f"{prefix}.size", np.int64, nodes, below=donors + 1),
        checked(arrays, f"{prefix}.anchors", np.uint32, nodes, 3, below=columns),
        *(checked(arrays, f"{prefix}.{name}", np.float64, donors) for name in ("share", "blur", "value")),
    )
    inner = np.flatnonzero(feature >= 0)
    children = tree.children[inner]
    require(nodes and feature.max() < columns, "a tree reads no feature")
    # Children follow their parent, so every walk ends.
    require(((children > inner[:, None]) & (children < nodes)).all(), "a tree index is out of range")
    lends = (tree.size > 0) & (tree.start + tree.size <= donors)
    require((lends | (feature >= 0))[np.append(children, 0)].all(), "a leaf has no donors")
    return tree


def _grow(rows: np.ndarray, index: int, known: list[int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The pruned tree's features, thresholds and children, and the leaf of each row."""
    from scipy.stats import rankdata
    from sklearn.tree import DecisionTreeRegressor

    inputs = rows[:, known] if known else np.zeros((len(rows), 1))
    inputs = np.nan_to_num(inputs, nan=-_HUGE).clip(-_HUGE, _HUGE)
    model = DecisionTreeRegressor(min_samples_leaf=MIN_LEAF_ROWS, random_state=int(rng.integers(2**31)))
    tree = model.fit(inputs, rankdata(np.nan_to_num(rows[:, index], nan=-_HUGE))).tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    inner = np.flatnonzero(children[:, 0] >= 0)
    count = tree.n_node_samples
    error = count * (np.maximum(tree.impurity, 0) + 1)
    evidence = count[inner] * np.log(error[inner] / error[children[inner]].sum(axis=1))
    worth = np.zeros(tree.node_count)
    for node, own in zip(inner[::-1], evidence[::-1], strict=True):
        worth[node] = max(own - MIN_EVIDENCE + worth[children[node]].sum(), 0.0)
    owner = np.arange(tree.node_count)
    for node in inner:
        if worth[node] == 0 or owner[node] != node:
            owner[children[node]] = owner[node]
    splits = (worth > 0) & (owner == np.arange(tree.node_count))
    feature = np.where(splits, np.array(known or [0])[np.maximum(tree.feature, 0)], -1)
    return feature, tree.threshold.copy(), children, owner[model.apply(inputs)]


def _steadiest_way(
    rows: np.ndarray,
    values: np.ndarray,
    known: list[int],
    leaf: np.ndarray,
    start: np.ndarray,
    size: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf the anchors by which its rows best predict each other, and for each row its share."""
    zero, one, low, high = range(rows.shape[1] - 4, rows.shape[1])
    differences, ratios = [(p, one, zero) for p in known], [(zero, p, zero) for p in known]
    ways = np.array([(zero, one, zero), (low, high, low), *differences, *ratios])
    own, value = np.arange(len(values)), values[:, None]
    base, scale = rows[:, ways[:, 0]], rows[:, ways[:, 1]] - rows[:, ways[:, 2]]
    shares = np.where((scale == 0) & (value == base), 0.0, (value - base) / scale)
    grain = np.diff(np.unique(values[np.isfinite(values)])).min(initial=1.0) / 2 + 1e-6 * np.abs(value)
    cost = np.zeros(shares.shape)
    for shift in range(_PAIRINGS):
        donor = start[leaf] + (own - start[leaf] + 1 + shift % np.maximum(size[leaf] - 1, 1)) % size[leaf]
        cost += np.log(np.abs(base + shares[donor] * scale - value) + grain) / _PAIRINGS
    cost[:, 0] = np.nan_to_num(cost[:, 0], nan=0.0, posinf=0.0)
    leaves = np.flatnonzero(size)
    totals = np.add.reduceat(np.where(np.isfinite(cost), cost, _HUGE), start[leaves])
    totals[:, 2:] += _ANCHOR_MARGIN * np.sqrt(size[leaves, None])
    way = np.zeros(len(size), int)
    way[leaves] = totals.argmin(axis=1)
    return ways[way].astype(np.uint32), shares[own, way[leaf]]


def _blur(shares: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """The gap to the nearer neighbour in the leaf, which never bridges two clusters.

    A share that recurs, in any leaf, is likely a constant of the protocol and stays as it is.
    """
    order = np.lexsort((shares, leaf))
    gaps = np.where(np.diff(leaf[order]) == 0, np.diff(shares[order]), np.nan)
    blur = np.empty(len(shares))
    blur[order] = np.fmin(np.append(gaps, np.nan), np.append(np.nan, gaps))
    _, which, counts = np.unique(shares, return_inverse=True, return_counts=True)
    return np.where((counts[which] == 1) & np.isfinite(blur), blur, 0.0)


@numba.njit(cache=True, nogil=True)
def draw(tree: Conditional, columns: np.ndarray, chances: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` for each row, from one uniform random number each."""
    feature, threshold, children, start, size, anchors, share, blur, value = tree
    nodes, walking = np.zeros(len(out), np.uint32), np.empty(len(out), np.uint32)
    for row in range(len(out)):
        walking[row] = row
    # All rows go down one level at a time, so there is no branch for the processor to guess wrong.
    left = len(out) if feature[0] >= 0 else 0
    while left:
        count, left = left, 0
        for index in range(count):
            walker = walking[index]
            node = nodes[walker]
            right = np.float32(columns[np.uint32(feature[node]), walker]) > threshold[node]
            nodes[walker] = node = np.uint32(children[node, np.uint32(right)])
            walking[np.uint32(left)] = walker
            left += feature[node] >= 0
    # Donors take turns, from a random one on. Drawn at random, some would lend thrice and leave clumps.
    turn = np.zeros(len(size), np.int64) - 1
    for row in range(len(out)):
        node, chance = nodes[row], chances[row]
        if turn[node] < 0:
            turn[node], chance = int(chance * size[node]), chance * size[node] % 1
        donor = np.uint32(start[node] + turn[node])
        turn[node] = turn[node] + 1 if turn[node] + 1 < size[node] else 0
        scale = columns[anchors[node, 1], row] - columns[anchors[node, 2], row]
        lent = columns[anchors[node, 0], row] + (share[donor] + blur[donor] * (2 * chance - 1)) * scale
        out[row] = lent if lent - lent == 0 else value[donor]
