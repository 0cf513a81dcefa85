"""The compiled loops that run a TreeEnsemble. They trust its indices, which loading has checked."""

import numpy as np
from numba import njit

# Rows that go through all trees together; their columns stay in the processor's cache.
BLOCK = 256
# Testing a node against a whole block with vector instructions beats following each row, near the root.
SWEPT_NODES = 96


@njit(inline="always")
def _goes_right(value: float, threshold: float, nan_right: bool) -> bool:
    return (value > threshold) | (nan_right & (value != value))


@njit(cache=True, nogil=True)
def add_leaves(
    columns: np.ndarray,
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
    """Add each tree's leaf to `totals` (outputs by rows), for rows start to stop of `columns`."""
    at = np.empty(BLOCK, np.uint32)
    block = np.empty((len(columns), BLOCK), np.float32)
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        for column in range(len(columns)):
            source, target = columns[column, first:], block[column]
            for row in range(size):
                target[row] = source[row]
        for tree in range(len(output)):
            root, end = bounds[tree], bounds[tree + 1]
            for row in range(size):
                at[row] = root
            for node in range(root, min(end, root + SWEPT_NODES)):
                if left[node] != node:
                    here, child = np.uint32(node), np.uint32(left[node])
                    tested, cut, nan_side = feature[node], threshold[node], nan_right[node]
                    for row in range(size):
                        step = np.uint32(child + _goes_right(block[tested, row], cut, nan_side))
                        at[row] = step if at[row] == here else at[row]
            moving = end - root > SWEPT_NODES
            while moving:
                # One level for all rows at a time, so that their memory reads overlap. Leaves loop.
                moving = False
                for row in range(size):
                    here = at[row]
                    cell = block[np.uint32(feature[here]), row]
                    step = np.uint32(left[here] + _goes_right(cell, threshold[here], nan_right[here]))
                    moving |= step != here
                    at[row] = step
            for column in range(value.shape[1]):
                total = totals[output[tree] + column, first:]
                for row in range(size):
                    total[row] += value[at[row], column]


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
