"""Proved detection: rows that raise an alert under every change that the threat model allows."""

import numpy as np

from nidsmith.model.model import Model
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.tree_bounds import least_log_odds

# Far more than the order of summing leaves can change a score.
_SAFETY = 1e-7


def provable_heads(model: Model) -> list[tuple[TreeEnsemble, float]]:
    """The heads made of trees, each with the score above which it alerts whatever class is named."""
    return [
        (head.scorer, head.threshold + (max(model.class_margins, default=0.0) if index == 0 else 0.0))
        for index, head in enumerate(model.heads)
        if isinstance(head.scorer, TreeEnsemble)
    ]


def prove(model: Model, boxes: Boxes, max_boxes: int = 1) -> np.ndarray:
    """In which boxes every row alerts, at the model's present thresholds. One left out may still be safe.

    A box that no head covers is split where the nearest head is loosest, up to `max_boxes` for each row.
    """
    heads, owners = provable_heads(model), boxes.owner
    proved, spent = np.full(len(boxes.allowed), bool(heads)), np.ones(len(boxes.allowed), int)
    while heads and len(boxes):
        boxes, nearest, node = _uncovered(heads, boxes)
        spent += 2 * np.bincount(boxes.owner, minlength=len(spent))
        proved[boxes.owner[(node < 0) | (spent[boxes.owner] > max_boxes)]] = False
        hopeful = np.flatnonzero(proved[boxes.owner])
        if not len(hopeful):
            break
        tests = [(heads[head][0], at) for head, at in zip(nearest[hopeful], node[hopeful], strict=True)]
        boxes = boxes.take(hopeful).split(
            np.array([trees.feature[at] for trees, at in tests]),
            np.array([trees.threshold[at] for trees, at in tests]),
            np.array([trees.nan_right[at] for trees, at in tests]),
        )
        boxes = boxes.take(np.flatnonzero(~boxes.is_empty))
    return proved[owners]


def _uncovered(heads: list[tuple[TreeEnsemble, float]], boxes: Boxes) -> tuple[Boxes, np.ndarray, np.ndarray]:
    """The boxes in which no head surely alerts, each with the head and the node at which to split it."""
    gap, nearest, node = np.full(len(boxes), np.inf), np.zeros(len(boxes), int), np.full(len(boxes), -1)
    # Guards come last and cover the most.
    for index, (trees, threshold) in reversed(list(enumerate(heads))):
        least, loosest = least_log_odds(trees, boxes)
        nearer = (loosest >= 0) & (threshold - least < gap)
        gap[nearer], nearest[nearer], node[nearer] = threshold - least[nearer], index, loosest[nearer]
        left = np.flatnonzero(~(least > threshold + _SAFETY))
        boxes, gap, nearest, node = boxes.take(left), gap[left], nearest[left], node[left]
    return boxes, nearest, node
