"""Decision trees by Gini impurity, grown on histograms instead of sorted columns.

A node looks for its cut among at most BUCKETS equal ranges of a feature's ranks. The ranges narrow with the
node, so any two different values can be parted in the end. NaN ranks lowest.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from nidsmith.detectors.examples import Examples
from nidsmith.model.tree_import import Tree

BUCKETS = 512
_ANY_DEPTH = 1 << 30


@dataclass(frozen=True, eq=False)
class Ranked:
    """Rows in class order, as ranks. Rank r of feature f stands for the value `levels[starts[f] + r]`."""

    ranks: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    class_count: int

    @classmethod
    def of(cls, examples: Examples) -> "Ranked":
        order = np.argsort(examples.labels, kind="stable")
        ranks, levels = np.empty(examples.rows.shape[::-1], np.uint32), []
        for feature, column in enumerate(examples.rows.T):
            # Value and row number in one key: a plain sort is several times faster than an argsort.
            values = np.fmax(column[order], -np.inf, dtype=np.float32) + np.float32(0)
            bits = values.view(np.int32).astype(np.int64)
            keys = np.sort((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | np.arange(len(order)))
            levels.append(_rank(keys, values, ranks[feature]))
        starts = np.cumsum([0, *map(len, levels)])
        labels, weights = examples.labels[order].astype(np.uint32), examples.weights[order].astype(np.float64)
        return cls(ranks, np.concatenate(levels), starts, labels, weights, len(examples.classes))

    def grow(
        self,
        draws: np.ndarray,
        tried: int,
        rng: np.random.Generator,
        depth: int = _ANY_DEPTH,
        smoothing: float = 0.0,
    ) -> Tree:
        """A tree on each row `draws` times, whose nodes each look at `tried` random features.

        `smoothing` is how many rows' worth of its parent's class shares a node adds to its own.
        """
        rows, weights = np.flatnonzero(draws).astype(np.uint32), draws * self.weights
        nodes, shares = _grow(
            self.ranks, rows, self.labels, weights, self.class_count, tried, depth, smoothing, rng
        )
        left, feature, below, above = nodes.T
        low, high = (self.levels[self.starts[feature] + rank] for rank in (below, above))
        threshold = (low + np.where(np.isfinite(high), high, low)) / 2
        return Tree(left, left + 1, feature, threshold, np.zeros(len(left), bool), shares)


@njit(cache=True, nogil=True)
def _rank(keys: np.ndarray, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Fill in each row's rank from the sorted keys, and return the distinct values."""
    levels, rank = np.empty(len(keys)), -1
    for index in range(len(keys)):
        row = keys[index] & 0xFFFFFFFF
        if index == 0 or keys[index] >> 32 != keys[index - 1] >> 32:
            rank += 1
            levels[rank] = values[row]
        ranks[row] = rank
    return levels[: rank + 1].copy()


@njit(cache=True, nogil=True)
def _best_cut(
    ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray, totals: np.ndarray, histogram: np.ndarray
) -> tuple[float, int]:
    """The highest purity that a cut reaches and the first rank to its right; purity -1 if ranks are equal."""
    lowest, highest = ranks[0], ranks[0]
    for index in range(len(ranks)):
        lowest, highest = min(lowest, ranks[index]), max(highest, ranks[index])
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
        for index in range(len(own_ranks)):
            cells[np.uint32((own_ranks[index] - lowest) >> shift)] += own_weights[index]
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
    return best, int(lowest) + ((cut + 1) << shift)


@njit(cache=True, nogil=True)
def _grow(
    ranks: np.ndarray,
    rows: np.ndarray,
    all_labels: np.ndarray,
    all_weights: np.ndarray,
    class_count: int,
    tried: int,
    max_depth: int,
    smoothing: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For each node: its left child or -1, its feature and the ranks beside its cut; and its class shares."""
    labels, weights = all_labels[rows], all_weights[rows]
    seen, spare = np.empty_like(rows), np.empty_like(rows)
    histogram, features = np.empty((4, BUCKETS)), np.arange(len(ranks))
    spans = [(0, len(rows), 0, 0)]
    nodes: list[tuple[int, int, int, int]] = []
    shares: list[np.ndarray] = []
    while len(nodes) < len(spans):
        start, stop, depth, parent = spans[len(nodes)]
        here, own_labels, own_weights = rows[start:stop], labels[start:stop], weights[start:stop]
        totals = np.zeros(class_count)
        for index in range(len(here)):
            totals[own_labels[index]] += own_weights[index]
        shares.append(totals / max(totals.sum(), 1e-300))
        if depth and smoothing:
            shares[-1] += (shares[parent] - shares[-1]) * (smoothing / (smoothing + len(here)))
        best, chosen, cut = -1.0, 0, 0
        for turn in range(len(features) * (own_labels[0] != own_labels[-1] and depth < max_depth)):
            # As in scikit-learn, a constant feature uses up a try, but the search goes on until one varies.
            if turn >= tried and best >= 0:
                break
            other = turn + int(rng.random() * (len(features) - turn))
            features[turn], features[other] = features[other], features[turn]
            column = ranks[features[turn]]
            for index in range(len(here)):
                seen[index] = column[here[index]]
            purity, rank = _best_cut(seen[: len(here)], own_labels, own_weights, totals, histogram)
            if purity > best:
                best, chosen, cut = purity, features[turn], rank
        if best < 0:
            nodes.append((-1, 0, 0, 0))
            continue
        column, lefts, rights, below, above = ranks[chosen], 0, 0, 0, 1 << 40
        for row in here:
            rank = int(column[row])
            goes_left = rank < cut
            here[np.uint32(lefts)], spare[np.uint32(rights)] = row, row
            lefts, rights = lefts + goes_left, rights + (not goes_left)
            below, above = max(below, rank if goes_left else 0), min(above, above if goes_left else rank)
        here[lefts:] = spare[:rights]
        for index in range(len(here)):
            own_labels[index], own_weights[index] = all_labels[here[index]], all_weights[here[index]]
        spans += [(start, start + lefts, depth + 1, len(nodes)), (start + lefts, stop, depth + 1, len(nodes))]
        nodes.append((len(spans) - 2, chosen, below, above))
    table = np.empty((len(nodes), class_count))
    for node in range(len(nodes)):
        table[node] = shares[node]
    return np.array(nodes), table
