"""The compiled loops that run a TreeEnsemble. They trust its indices, which loading has checked."""

from typing import Any

import numpy as np
from numba import njit

from nidsmith.model.trees.sweep import CUTS_AT_ONCE, TESTS_AT_ONCE, Sweep

# Rows that go through all trees together; their columns stay in the processor's cache.
BLOCK = 512
# Whole vectors are quicker than a remainder. What the spare lanes hold is never read out.
_LANES = 64
# For fewer rows, following each one beats testing every node against all.
_FEWEST_SWEPT_ROWS = 6
_TREES_BETWEEN_EXITS = 8

# Reference counts would cost more than these short loops do.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_step = njit(forceinline=True, **_OPTIONS)


@njit(cache=True, nogil=True)
def add_leaves(
    table: tuple[np.ndarray, int, bool],
    start: int,
    stop: int,
    trees: tuple[np.ndarray, np.ndarray, np.ndarray],
    splits: tuple[np.ndarray, ...],
    sweep: Sweep,
    floors: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum the trees' leaves in `totals` (rows by outputs), for rows start to stop.

    `table` has the flat cells, the number of features, and whether the cells go by column. Given `floors`,
    a row whose sum before tree t is below floors[t] may leave, and its total is then left as it was.
    """
    bounds, output, value = trees
    # The excess keeps the columns of a block from competing for the same cache lines.
    width = _whole_lanes(min(stop - start, BLOCK))
    block = np.zeros((len(sweep.columns) + 1, width + 16), np.float32)
    ranks, counts = np.empty((len(sweep.ranked), width + _LANES), np.int8), np.empty(width, np.int32)
    near, at, spare = np.empty(width, np.uint8), np.empty(width, np.uint32), np.empty(width, np.uint32)
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        places, sums = np.arange(first, first + size), np.zeros((size, totals.shape[1]))
        _gather(table, first, size, sweep.columns, block)
        is_swept = size >= _FEWEST_SWEPT_ROWS
        for index in range(len(sweep.ranked) if is_swept else 0):
            cuts = sweep.cuts[sweep.cut_bounds[index] : sweep.cut_bounds[index + 1]]
            values = block[sweep.ranked[index]]
            _rank(values, cuts, sweep.nan_above[index], counts[: _whole_lanes(size)], ranks[index])
        for tree in range(len(output)):
            if is_swept and len(floors) and tree % _TREES_BETWEEN_EXITS == 0:
                size = _keep_hopeful(floors[tree], size, sums, places, ranks, spare)
            root, lanes = bounds[tree], _whole_lanes(size)
            for row in range(lanes):
                near[row] = 0
            if is_swept:
                _sweep_tree(sweep, tree, ranks, near, lanes)
            if is_swept and not sweep.is_deep[tree]:
                _add(value, root, near, size, output[tree], sums)
            else:
                for row in range(size):
                    at[row] = root + near[row]
                _walk(block, sweep.slot, splits, at, size, spare)
                _add(value, np.int32(0), at, size, output[tree], sums)
        for row in range(size):
            for column in range(sums.shape[1]):
                totals[places[row], column] = sums[row, column]


@_step
def _whole_lanes(rows: int) -> int:
    return (rows + _LANES - 1) // _LANES * _LANES


@_step
def _goes_right(value: float, threshold: float, nan_right: bool) -> bool:
    return (value > threshold) | (nan_right & (value != value))


@_step
def _gather(
    table: tuple[np.ndarray, int, bool], first: int, size: int, columns: np.ndarray, block: np.ndarray
) -> None:
    cells, features, by_column = table
    if by_column:
        for place in range(len(columns)):
            source = cells[columns[place] * (len(cells) // features) + first :]
            for row in range(size):
                block[place, row] = source[row]
    else:
        for row in range(size):
            source = cells[(first + row) * features :]
            for place in range(len(columns)):
                block[place, row] = source[np.uint32(columns[place])]


@_step
def _rank(
    values: np.ndarray, cuts: np.ndarray, nan_above: bool, counts: np.ndarray, ranks: np.ndarray
) -> None:
    for row in range(len(counts)):
        counts[row] = 127 if nan_above & (values[row] != values[row]) else -128
    for first in range(0, len(cuts), CUTS_AT_ONCE):
        a, b, c, d = cuts[first], cuts[first + 1], cuts[first + 2], cuts[first + 3]
        e, f, g, h = cuts[first + 4], cuts[first + 5], cuts[first + 6], cuts[first + 7]
        for row in range(len(counts)):
            x = values[row]
            counts[row] += (x > a) + (x > b) + (x > c) + (x > d) + (x > e) + (x > f) + (x > g) + (x > h)
    for row in range(len(counts)):
        ranks[row] = counts[row]


@_step
def _test(sweep: Sweep, index: int) -> tuple[int, int, int, int]:
    return sweep.ranking[index], sweep.rank[index], sweep.here[index], sweep.child[index]


@_step
def _moved(at: np.uint8, ranks: np.ndarray, row: int, test: tuple[int, int, int, int]) -> np.uint8:
    ranking, rank, here, child = test
    step = np.uint8(child + np.uint8(ranks[ranking, row] > rank))
    # With a branch here, the loop over rows may not be turned into vector instructions.
    return np.uint8(at ^ ((at ^ step) & -np.int8(at == here)))


@_step
def _sweep_tree(sweep: Sweep, tree: int, ranks: np.ndarray, at: np.ndarray, lanes: int) -> None:
    """With one test to a pass, the store would be a masked one, which AMD processors with AVX2 run slowly."""
    for first in range(sweep.test_bounds[tree], sweep.test_bounds[tree + 1], TESTS_AT_ONCE):
        a, b = _test(sweep, first), _test(sweep, first + 1)
        c, d = _test(sweep, first + 2), _test(sweep, first + 3)
        for row in range(lanes):
            halfway = _moved(_moved(at[row], ranks, row, a), ranks, row, b)
            at[row] = _moved(_moved(halfway, ranks, row, c), ranks, row, d)


@_step
def _walk(
    block: np.ndarray,
    slot: np.ndarray,
    splits: tuple[np.ndarray, ...],
    at: np.ndarray,
    size: int,
    walkers: np.ndarray,
) -> None:
    """One level for all rows at a time, so that their memory reads overlap, and with no branch."""
    feature, threshold, nan_right, left = splits
    for row in range(size):
        walkers[row] = row
    while size:
        still = np.uint32(0)
        for index in range(size):
            walker = walkers[index]
            here = at[walker]
            cell = block[np.uint32(slot[np.uint32(feature[here])]), walker]
            step = np.uint32(left[here] + _goes_right(cell, threshold[here], nan_right[here]))
            at[walker], walkers[still] = step, walker
            still = np.uint32(still + (np.uint32(left[step]) != step))
        size = int(still)


@_step
def _add(value: np.ndarray, root: np.int32, at: np.ndarray, size: int, output: int, sums: np.ndarray) -> None:
    leaves = value[root:]
    if sums.shape[1] == 1:
        for row in range(size):
            sums[row, 0] += leaves[at[row], 0]
    elif value.shape[1] == 1:
        own = np.uint32(output)
        for row in range(size):
            sums[row, own] += leaves[at[row], 0]
    else:
        for row in range(size):
            for column in range(value.shape[1]):
                sums[row, np.uint32(output + column)] += leaves[at[row], column]


@_step
def _keep_hopeful(
    floor: float, size: int, sums: np.ndarray, places: np.ndarray, ranks: np.ndarray, kept: np.ndarray
) -> int:
    """Move the rows that are not below the floor to the front, if most can go. Returns the number left."""
    count = 0
    for row in range(size):
        count += sums[row, 0] >= floor
    if 2 * count > size:
        return size
    count = 0
    for row in range(size):
        kept[count] = row
        count += sums[row, 0] >= floor
    for row in range(count):
        sums[row, 0], places[row] = sums[kept[row], 0], places[kept[row]]
    for ranking in range(len(ranks)):
        for row in range(count):
            ranks[ranking, row] = ranks[ranking, kept[row]]
    return count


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
