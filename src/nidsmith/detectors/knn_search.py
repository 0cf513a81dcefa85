"""Exact nearest neighbours: points lie in leaves, and a leaf whose box is too far away is skipped.

A feature adds its squared difference to a distance, but at most 1. Numbers in [0, 1] never reach the cap,
and two different category codes always do, so categories need no one-hot columns here.
"""

import numpy as np
from numba import njit

LEAF = 128
_ZERO, _ONE, _FAR = np.float32(0), np.float32(1), np.float32(np.inf)
_SPREAD_SAMPLE = 256


def leaf_order(points: np.ndarray) -> np.ndarray:
    """An order in which each run of LEAF points lies close together: that of a k-d tree's leaves."""
    order = np.arange(len(points))
    runs = [order]
    while runs:
        run = runs.pop()
        if len(run) <= LEAF:
            continue
        sample = points[run[:: 1 + len(run) // _SPREAD_SAMPLE]]
        spread = np.minimum((sample - sample[np.arange(len(sample)) - len(sample) // 2]) ** 2, 1).sum(axis=0)
        values = points[run, spread.argmax()]
        # At the mean, not the median, which would cut through the large clusters of equal values.
        below = np.clip((values < values.mean()).sum(), len(run) // 16, len(run) - len(run) // 16)
        cut = LEAF * int(np.clip(round(below / LEAF), 1, (len(run) - 1) // LEAF))
        run[:] = run[np.argpartition(values, cut)]
        runs += [run[:cut], run[cut:]]
    return order


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _box_distances(query: np.ndarray, lows: np.ndarray, highs: np.ndarray, distances: np.ndarray) -> None:
    distances[:] = 0
    for feature in range(len(query)):
        value, low, high = query[feature], lows[feature], highs[feature]
        for leaf in range(len(distances)):
            gap = max(max(low[leaf] - value, value - high[leaf]), _ZERO)
            distances[leaf] += min(gap * gap, _ONE)


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _point_distances(
    query: np.ndarray,
    leaves: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    leaf: int,
    distances: np.ndarray,
) -> None:
    distances[:] = 0
    for feature in range(len(query)):
        value = query[feature]
        if value != lows[feature, leaf] or value != highs[feature, leaf]:
            for index in range(len(distances)):
                gap = leaves[leaf, feature, index] - value
                distances[index] += min(gap * gap, _ONE)


@njit(cache=True, nogil=True)
def _kth_smallest(distances: np.ndarray, k: int) -> float:
    """By bisection on the bits, which rise with a float that is not negative. Counting has no branches."""
    bits, answer = distances.view(np.int32), np.zeros(1, np.int32)
    for bit in range(30, -1, -1):
        trial, below = np.int32(answer[0] | (1 << bit)), np.int32(0)
        for index in range(len(bits)):
            below = np.int32(below + (bits[index] < trial))
        if below < k:
            answer[0] = trial
    return answer.view(np.float32)[0]


@njit(cache=True, nogil=True)
def _keep_nearest(distances: np.ndarray, points: np.ndarray, k: int) -> float:
    """Move the k nearest to the front, the earlier first among equals, and return the farthest's distance."""
    radius = _kth_smallest(distances, k)
    ties = k
    for index in range(len(distances)):
        ties -= distances[index] < radius
    kept = 0
    for index in range(len(distances)):
        distance = distances[index]
        tied = (distance == radius) & (ties > 0)
        distances[kept], points[kept] = distance, points[index]
        kept += (distance < radius) | tied
        ties -= tied
    return radius


@njit(cache=True, nogil=True)
def add_votes(
    queries: np.ndarray,
    leaves: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    k: int,
    votes: np.ndarray,
) -> None:
    """Add the weights of each query's k nearest points to its row of `votes`."""
    to_box, to_point = np.empty(len(leaves), np.float32), np.empty(LEAF, np.float32)
    distances, points = np.empty(2 * k + LEAF, np.float32), np.empty(2 * k + LEAF, np.int32)
    nearest_first = min(2 * k // LEAF + 2, len(leaves))
    for row in range(len(queries)):
        _box_distances(queries[row], lows, highs, to_box)
        # The nearest boxes go first: the radius that they give rules out most of the others.
        close = _kth_smallest(to_box, nearest_first)
        radius, found = _FAR, 0
        for early in (True, False):
            for leaf in range(len(leaves)):
                if to_box[leaf] >= radius or (to_box[leaf] <= close) != early:
                    continue
                _point_distances(queries[row], leaves, lows, highs, leaf, to_point)
                closer = np.int32(0)
                for index in range(len(to_point)):
                    closer = np.int32(closer + (to_point[index] < radius))
                if closer == 0:
                    continue
                for index in range(min(LEAF, len(labels) - leaf * LEAF)):
                    distances[found], points[found] = to_point[index], leaf * LEAF + index
                    found += to_point[index] < radius
                if found >= 2 * k:
                    radius, found = np.float32(_keep_nearest(distances[:found], points[:found], k)), k
            if found > k:
                radius, found = np.float32(_keep_nearest(distances[:found], points[:found], k)), k
        for point in points[:found]:
            votes[row, labels[point]] += weights[point]
