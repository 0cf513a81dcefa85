"""Breiman's random forest, grown on histograms instead of sorted columns.

A node looks for its cut among at most BUCKETS equal ranges of a feature's ranks. The ranges narrow with the
node, so any two different values can be parted in the end, and trees grow until their leaves are pure.
"""

import math

import numpy as np
from numba import njit

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.tree_import import Tree, assemble
from nidsmith.detectors.trees import TreeEnsemble

BUCKETS = 512


def grow_forest(examples: Examples, seed: int, trees: int = 100) -> TreeEnsemble:
    """Bootstrap samples, Gini impurity and the square root of the features at each node. NaN ranks lowest."""
    rng = np.random.default_rng(seed)
    count, features = examples.rows.shape
    # In class order, a node's rows of one class lie together, and so do their histogram cells.
    order = np.argsort(examples.labels, kind="stable")
    labels, weights = examples.labels[order].astype(np.uint32), examples.weights[order]
    ranks, levels = np.empty((features, count), np.uint32), []
    for feature, column in enumerate(examples.rows.T):
        values, ranks[feature] = np.unique(np.fmax(column[order], -np.inf), return_inverse=True)
        levels.append(values)
    first_level = np.cumsum([0, *map(len, levels)])
    level = np.concatenate(levels).astype(np.float64)

    def one_tree() -> Tree:
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        rows = np.flatnonzero(drawn).astype(np.uint32)
        tried = math.isqrt(features)
        nodes, shares = _grow(ranks, rows, labels, drawn * weights, len(examples.classes), tried, rng)
        left, feature, below, above = nodes.T
        low, high = level[first_level[feature] + below], level[first_level[feature] + above]
        threshold = np.where(np.isfinite(high), (low + high) / 2, low)
        return Tree(left, left + 1, feature, threshold, np.zeros(len(left), bool), shares / trees)

    with np.errstate(invalid="ignore"):
        return assemble([one_tree() for _ in range(trees)])


@njit(cache=True, nogil=True)
def _best_cut(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, totals: np.ndarray, histogram: np.ndarray
) -> tuple[float, int]:
    """The highest purity that a cut reaches and the first rank to its right; purity -1 if ranks are equal."""
    lowest, highest = ranks[0], ranks[0]
    for place in range(len(ranks)):
        lowest, highest = min(lowest, ranks[place]), max(highest, ranks[place])
    if lowest == highest:
        return -1.0, 0
    shift, spread = 0, np.int64(highest) - np.int64(lowest)
    while spread >> shift >= min(BUCKETS, 8 * len(ranks)):
        shift += 1
    buckets = (spread >> shift) + 1
    # Rows of the histogram: the weight to the left of each cut, and the sums of squares on both sides.
    histogram[:, :buckets] = 0
    cells, left, left_squares, right_squares = histogram[0], histogram[1], histogram[2], histogram[3]
    start = 0
    while start < len(ranks):
        label = labels[start]
        stop = start + np.searchsorted(labels[start:], label, side="right")
        own_ranks, own_weights = ranks[start:stop], weights[start:stop]
        for place in range(len(own_ranks)):
            cells[np.uint32((own_ranks[place] - lowest) >> shift)] += own_weights[place]
        running, total = 0.0, totals[label]
        for bucket in range(buckets):
            running += cells[bucket]
            cells[bucket] = 0
            left[bucket] += running
            left_squares[bucket] += running * running
            right_squares[bucket] += (total - running) ** 2
        start = stop
    whole, best, cut = left[buckets - 1], 0.0, 0
    for bucket in range(buckets - 1):
        right = max(whole - left[bucket], 1e-9 * whole + 1e-300)
        purity = left_squares[bucket] / (left[bucket] + 1e-300) + right_squares[bucket] / right
        if purity > best:
            best, cut = purity, bucket
    return best, np.int64(lowest) + ((cut + 1) << shift)


@njit(cache=True, nogil=True)
def _grow(
    ranks: np.ndarray,
    rows: np.ndarray,
    all_labels: np.ndarray,
    all_weights: np.ndarray,
    class_count: int,
    tried: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For each node: its left child or -1, its feature and the ranks beside its cut; and its class shares."""
    labels, weights = all_labels[rows], all_weights[rows]
    seen, spare = np.empty_like(rows), np.empty_like(rows)
    histogram, features = np.empty((4, BUCKETS)), np.arange(len(ranks))
    spans = [(0, len(rows))]
    nodes, shares = [], []
    while len(nodes) < len(spans):
        start, stop = spans[len(nodes)]
        here, own_labels, own_weights = rows[start:stop], labels[start:stop], weights[start:stop]
        totals = np.zeros(class_count)
        for place in range(len(here)):
            totals[own_labels[place]] += own_weights[place]
        shares.append(totals / max(totals.sum(), 1e-300))
        best, chosen, cut, left_to_try = -1.0, 0, 0, tried * (own_labels[0] != own_labels[-1])
        for turn in range(len(features)):
            # As in scikit-learn, a constant feature uses up a try, but the search goes on until one varies.
            if turn >= left_to_try and (best >= 0 or not left_to_try):
                break
            other = turn + int(rng.random() * (len(features) - turn))
            features[turn], features[other] = features[other], features[turn]
            column = ranks[features[turn]]
            for place in range(len(here)):
                seen[place] = column[here[place]]
            purity, rank = _best_cut(seen[: len(here)], own_labels, own_weights, totals, histogram)
            if purity > best:
                best, chosen, cut = purity, features[turn], rank
        if best < 0:
            nodes.append((-1, 0, 0, 0))
            continue
        column, lefts, rights, below, above = ranks[chosen], 0, 0, 0, 1 << 40
        for row in here:
            rank = np.int64(column[row])
            goes_left = rank < cut
            here[np.uint32(lefts)], spare[np.uint32(rights)] = row, row
            lefts, rights = lefts + goes_left, rights + (not goes_left)
            below, above = max(below, rank if goes_left else 0), min(above, above if goes_left else rank)
        here[lefts:] = spare[:rights]
        for place in range(len(here)):
            own_labels[place], own_weights[place] = all_labels[here[place]], all_weights[here[place]]
        nodes.append((len(spans), chosen, below, above))
        spans += [(start, start + lefts), (start + lefts, stop)]
    table = np.empty((len(nodes), class_count))
    for node in range(len(nodes)):
        table[node] = shares[node]
    return np.array(nodes), table
