"""The compiled loops that run a TreeEnsemble. They trust its indices, which loading has checked."""

import numpy as np
from numba import njit

# Rows that go through all trees together; their columns stay in the processor's cache.
BLOCK = 256
# Testing a node against a whole block with vector instructions beats following each row, near the root.
SWEPT_NODES = 96
# Keeps the columns of a block from competing for the same cache lines.
_PADDING = 16
_LANES = 64
_FEWEST_SWEPT_ROWS = 16


@njit(inline="always")
def _goes_right(value: float, threshold: float, nan_right: bool) -> bool:
    return (value > threshold) | (nan_right & (value != value))


@njit(cache=True, nogil=True)
def add_leaves(
    cells: np.ndarray,
    features: int,
    by_column: bool,
    start: int,
    stop: int,
    bounds: np.ndarray,
    output: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    nan_right: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each tree's leaf to `totals` (rows by outputs), for rows start to stop of the flat `cells`."""
    at, walkers = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    block = np.empty((features, BLOCK + _PADDING), np.float32)
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        if by_column:
            for column in range(features):
                source = cells[column * len(totals) + first :]
                for row in range(size):
                    block[column, row] = source[row]
        else:
            for row in range(size):
                source = cells[(first + row) * features :]
                for column in range(features):
                    block[column, row] = source[column]
        # Whole vectors are quicker than a remainder; what the spare lanes hold is never read out.
        lanes = (size + _LANES - 1) // _LANES * _LANES
        swept = SWEPT_NODES if size >= _FEWEST_SWEPT_ROWS else 0
        for tree in range(len(output)):
            root, end = bounds[tree], bounds[tree + 1]
            for row in range(lanes):
                at[row] = root
            for node in range(root, min(end, root + swept)):
                if left[node] != node:
                    here, child = np.uint32(node), np.uint32(left[node])
                    tested, cut, nan_side = feature[node], threshold[node], nan_right[node]
                    for row in range(lanes):
                        step = np.uint32(child + _goes_right(block[tested, row], cut, nan_side))
                        at[row] = step if at[row] == here else at[row]
            walking = size if end - root > swept else 0
            for row in range(walking):
                walkers[row] = row
            while walking:
                # One level for all rows at a time, so that their memory reads overlap, and with no branch.
                still = np.uint32(0)
                for index in range(walking):
                    walker = walkers[index]
                    here = at[walker]
                    cell = block[np.uint32(feature[here]), walker]
                    step = np.uint32(left[here] + _goes_right(cell, threshold[here], nan_right[here]))
                    at[walker], walkers[still] = step, walker
                    still = np.uint32(still + (np.uint32(left[step]) != step))
                walking = int(still)
            total, offset = totals[first:], np.uint32(output[tree])
            if value.shape[1] == 1:
                for row in range(size):
                    total[row, offset] += value[at[row], 0]
            else:
                for row in range(size):
                    for column in range(value.shape[1]):
                        total[row, np.uint32(offset + column)] += value[at[row], column]


@njit(cache=True, nogil=True)
def add_contributions(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    nan_right: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Credit each step down a tree, with the change in `value`, to the feature that it tested."""
    for row in range(len(rows)):
        for node in roots:
            while left[node] != node:
                tested = feature[node]
                child = left[node] + _goes_right(rows[row, tested], threshold[node], nan_right[node])
                shares[row, tested] += value[child] - value[node]
                node = np.int32(child)
