"""One feature given the features before it: a tree whose leaves hold real rows to borrow from."""

from typing import NamedTuple

import numba
import numpy as np

MIN_LEAF_ROWS = 3
# A split stays only if it raises twice the log-likelihood by this much. The best of many splits on pure
# noise rarely does, so independent features are drawn independently, and rows are not memorised.
MIN_EVIDENCE = 10.0
# What an anchor must gain over a donor's own value, for each square root of a leaf's rows.
_ANCHOR_MARGIN = 1.0
_PAIRINGS = 3
_HUGE = 1e30


class Conditional(NamedTuple):
    """A node sends a row to `children[node, row[feature] > threshold]`, until `feature` is -1.

    A leaf owns `size` donors from `start`. A donor lends `offset + weights . row[anchors]`: its difference
    or ratio to another feature, or its place between two limits. Where that is not finite, it lends its own
    `value`, moved by up to `blur`.
    """

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    start: np.ndarray
    size: np.ndarray
    value: np.ndarray
    blur: np.ndarray
    anchors: np.ndarray
    offset: np.ndarray
    weights: np.ndarray


def fit_conditional(rows: np.ndarray, place: int, known: list[int], rng: np.random.Generator) -> Conditional:
    """`known` are the columns that may be read. The last two columns hold the feature's limits."""
    feature, threshold, children, leaf = _grow(rows, place, known, rng)
    order = np.lexsort((rng.random(len(leaf)), leaf))
    leaf, rows = leaf[order], rows[order]
    values = rows[:, place].copy()
    size = np.bincount(leaf, minlength=len(feature))
    start = size.cumsum() - size
    with np.errstate(all="ignore"):
        lending = _steadiest_way(rows, values, known, leaf, start, size)
        return Conditional(feature, threshold, children, start, size, values, _blur(values, leaf), *lending)


def _grow(rows: np.ndarray, place: int, known: list[int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The pruned tree's features, thresholds and children, and the leaf of each row."""
    from scipy.stats import rankdata
    from sklearn.tree import DecisionTreeRegressor

    inputs = rows[:, known] if known else np.zeros((len(rows), 1))
    inputs = np.nan_to_num(inputs, nan=-_HUGE).clip(-_HUGE, _HUGE)
    model = DecisionTreeRegressor(min_samples_leaf=MIN_LEAF_ROWS, random_state=int(rng.integers(2**31)))
    tree = model.fit(inputs, rankdata(np.nan_to_num(rows[:, place], nan=-_HUGE))).tree_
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
    feature = np.where(worth > 0, np.array(known or [0])[np.maximum(tree.feature, 0)], -1)
    return feature, tree.threshold.copy(), children, owner[model.apply(inputs)]


def _steadiest_way(
    rows: np.ndarray,
    values: np.ndarray,
    known: list[int],
    leaf: np.ndarray,
    start: np.ndarray,
    size: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Anchors, offsets and weights: for each leaf, the way of lending by which its rows best predict each other.

    The ways are columns: the value itself, each difference, each ratio, and the place between the limits.
    """
    own, value, others = np.arange(len(values)), values[:, None], rows[:, known]
    low, high, none = rows[:, -2:-1], rows[:, -1:], np.zeros((len(values), 1))
    position = np.where(high == low, 0.5, (value - low) / (high - low))
    offset = np.hstack([value, value - others, np.zeros_like(others), none])
    slope = np.hstack([none, np.ones_like(others), value / others, 1 - position])
    anchor = np.hstack([none, others, others, low])
    grain = np.diff(np.unique(values[np.isfinite(values)])).min(initial=1.0) / 2 + 1e-6 * np.abs(value)
    cost = np.zeros(offset.shape)
    for shift in range(_PAIRINGS):
        donor = start[leaf] + (own - start[leaf] + 1 + shift % np.maximum(size[leaf] - 1, 1)) % size[leaf]
        lent = offset[donor] + slope[donor] * anchor
        lent[:, -1:] += position[donor] * high
        cost += np.log(np.abs(lent - value) + grain) / _PAIRINGS
    cost[:, 0] = np.nan_to_num(cost[:, 0], nan=0.0, posinf=0.0)
    leaves = np.flatnonzero(size)
    totals = np.add.reduceat(np.where(np.isfinite(cost), cost, _HUGE), start[leaves])
    totals[:, 1:-1] += _ANCHOR_MARGIN * np.sqrt(size[leaves, None])
    way = np.zeros(len(size), int)
    way[leaves] = totals.argmin(axis=1)
    last = rows.shape[1] - 1
    anchors = np.array([(last, last), *2 * [(place, place) for place in known], (last - 1, last)])
    second = np.where(way[leaf] == len(anchors) - 1, position[:, 0], 0.0)
    offset[:, 0] = np.nan
    return anchors[way], offset[own, way[leaf]], np.stack([slope[own, way[leaf]], second], axis=1)


def _blur(values: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """The gap to the nearer neighbour in the leaf, which never bridges two clusters; 0 if the value recurs."""
    order = np.lexsort((values, leaf))
    gaps = np.where(np.diff(leaf[order]) == 0, np.diff(values[order]), np.nan)
    blur = np.empty(len(values))
    blur[order] = np.fmin(np.append(gaps, np.nan), np.append(np.nan, gaps))
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where((counts[which] == 1) & np.isfinite(blur), blur, 0.0)


@numba.njit(cache=True, nogil=True)
def draw(tree: Conditional, columns: np.ndarray, chances: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` for each row, from one uniform random number each."""
    feature, threshold, children, start, size, value, blur, anchors, offset, weights = tree
    nodes, walking = np.zeros(len(out), np.uint32), np.empty(len(out), np.uint32)
    for row in range(len(out)):
        walking[row] = row
    # All rows go down one level at a time, so there is no branch for the processor to guess wrong.
    left = len(out) if feature[0] >= 0 else 0
    while left:
        count, left = left, 0
        for place in range(count):
            walker = walking[place]
            node = nodes[walker]
            right = np.float32(columns[np.uint32(feature[node]), walker]) > threshold[node]
            nodes[walker] = node = np.uint32(children[node, np.uint32(right)])
            walking[np.uint32(left)] = walker
            left += feature[node] >= 0
    for row in range(len(out)):
        node = nodes[row]
        scaled = chances[row] * size[node]
        donor = np.uint32(start[node] + int(scaled))
        own = value[donor] + blur[donor] * (2 * (scaled - int(scaled)) - 1)
        first, second = columns[np.uint32(anchors[node, 0]), row], columns[np.uint32(anchors[node, 1]), row]
        lent = offset[donor] + weights[donor, 0] * first + weights[donor, 1] * second
        out[row] = lent if lent - lent == 0 else own
