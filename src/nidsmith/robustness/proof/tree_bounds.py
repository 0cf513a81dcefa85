"""The least score that a tree ensemble can give to any row in a box."""

import numpy as np
from numba import njit

from nidsmith.model.scorer import attack_log_odds
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.robustness.proof.boxes import Boxes


def least_log_odds(trees: TreeEnsemble, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the sum of each tree's worst leaf within reach, and the node that loosens it most.

    The node is -1 where every tree has one leaf within reach, so that the bound is exact.
    """
    # Several outputs are class probabilities, of which the first, benign, is to be bounded from above.
    sign = 1.0 if trees.outputs == 1 else -1.0
    with np.errstate(over="ignore"):
        low, high = (np.ascontiguousarray(ends, np.float32) for ends in (boxes.low, boxes.high))
    least, loosest = _walk(
        low,
        high,
        np.ascontiguousarray(boxes.nan),
        trees.bounds[:-1][trees.output == 0],
        trees.feature,
        trees.threshold,
        trees.nan_right,
        trees.left,
        sign * trees.value[:, 0],
    )
    return attack_log_odds(np.repeat(sign * least[:, None], min(trees.outputs, 2), axis=1)), loosest


@njit(cache=True, nogil=True)
def _walk(
    low: np.ndarray,
    high: np.ndarray,
    nan: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    nan_right: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    totals, loosest = np.zeros(len(low)), np.empty(len(low), np.int64)
    waiting = np.empty(len(left), np.int64)
    blame, worst = np.empty(low.shape[1]), np.empty(low.shape[1])
    worst_node = np.empty(low.shape[1], np.int64)
    for box in range(len(low)):
        for column in range(len(blame)):
            blame[column], worst[column] = -1.0, -1.0
        for root in roots:
            waiting[0], count = root, 1
            least, most, fork = np.inf, -np.inf, -1
            while count:
                count -= 1
                node = waiting[count]
                while left[node] != node:
                    tested = feature[node]
                    to_left = (low[box, tested] <= threshold[node]) | (nan[box, tested] & ~nan_right[node])
                    to_right = (high[box, tested] > threshold[node]) | (nan[box, tested] & nan_right[node])
                    if to_left & to_right:
                        fork = node if fork < 0 else fork
                        waiting[count] = left[node] + 1
                        count += 1
                    node = left[node] + (not to_left)
                least, most = min(least, value[node]), max(most, value[node])
            totals[box] += least
            if fork >= 0:
                tested = feature[fork]
                blame[tested] = max(blame[tested], 0.0) + most - least
                if most - least > worst[tested]:
                    worst[tested], worst_node[tested] = most - least, fork
        loosest[box], heaviest = -1, -1.0
        for column in range(len(blame)):
            if blame[column] > heaviest:
                loosest[box], heaviest = worst_node[column], blame[column]
    return totals, loosest
