"""Heads that are built to be proved.

A guard reads each movable feature twice: one copy can only raise its score, and the other only lower it.
An attack row is fitted with the least value within its reach in the first copy, and the greatest in the
second. No allowed change scores below that corner, so what is fitted is the proved score itself.
A feature that the attacker sets at will is not read at all.
"""

import numpy as np

from nidsmith.detectors.boost import boost_trees
from nidsmith.detectors.examples import Examples
from nidsmith.model.trees import TreeEnsemble
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.schema.threat import ThreatModel

_ROUNDS = 100
_ATTACK_ROWS, _BENIGN_ROWS = 4000, 60_000
# Benign rows with some frozen cells replaced count a little as attacks. They close the space around benign
# traffic, which helps with kinds of attack that training lacks.
_ODD_SHARE, _ODD_CELLS, _ODD_WEIGHT = 0.3, 0.25, 0.03


def guarded_groups(examples: Examples, threat_model: ThreatModel) -> dict[str, list[int]]:
    """Each guard's name and labels: classes with the same allowances, unless they can set every feature."""
    groups: dict[str, list[int]] = {}
    for label in np.unique(examples.labels[examples.labels > 0]):
        groups.setdefault(repr(threat_model.allowances_of(examples.classes[label])), []).append(label)

    def name(labels: list[int]) -> str:
        return "guard" if len(groups) == 1 else f"guard of {', '.join(examples.classes[k] for k in labels)}"

    def has_limits(attack: str) -> bool:
        free = {name for entry in threat_model.allowances_of(attack) for name in entry.free}
        return not free.issuperset(examples.schema.names)

    return {name(labels): labels for labels in groups.values() if has_limits(examples.classes[labels[0]])}


def fit_guard(threat_model: ThreatModel, labels: list[int], examples: Examples, seed: int) -> TreeEnsemble:
    random, schema = np.random.default_rng(seed), examples.schema
    attacks = examples.sample([_ATTACK_ROWS * (k in labels) for k in range(len(examples.classes))], random)
    benign = examples.sample([_BENIGN_ROWS] + [0] * len(examples.classes), random).rows
    room = PerturbationSet.of(schema, threat_model, examples.classes[labels[0]], attacks.rows)
    low, high = _corners(room)
    frozen, moving = np.array([schema.index[name] for name in room.frozen], int), room.movable
    rising = moving[(low[:, moving] > np.fmin.reduce(benign)[moving]).any(axis=0)]
    falling = moving[(high[:, moving] < np.fmax.reduce(benign)[moving]).any(axis=0)]
    if not len(frozen) + len(rising) + len(falling):
        # Nothing tells these attacks from benign rows, but trees need some column.
        rising = moving
    columns = np.concatenate([frozen, rising, falling])
    odd = _odd_rows(benign[:, columns], len(frozen), random)
    corners = np.hstack([attacks.rows[:, frozen], low[:, rising], high[:, falling]])
    balance = attacks.weights_against(len(benign))
    trees = boost_trees(
        np.concatenate([benign[:, columns], corners, odd]),
        np.repeat([0, 1], [len(benign), len(corners) + len(odd)]),
        np.concatenate([np.ones(len(benign)), balance, np.full(len(odd), _ODD_WEIGHT)]),
        seed,
        _ROUNDS,
        monotone_constraints=np.repeat([0, 1, -1], [len(frozen), len(rising), len(falling)]).tolist(),
    )
    return trees.reading(columns)


def _corners(room: PerturbationSet) -> tuple[np.ndarray, np.ndarray]:
    boxes = Boxes.around(room)
    only_nan = boxes.low > boxes.high
    with np.errstate(over="ignore"):
        low, high = (np.where(only_nan, np.nan, ends).astype(np.float32) for ends in (boxes.low, boxes.high))
    return low, high


def _odd_rows(benign: np.ndarray, frozen_columns: int, random: np.random.Generator) -> np.ndarray:
    odd = benign[random.random(len(benign)) < (_ODD_SHARE if frozen_columns else 0)]
    for column in odd.T[:frozen_columns]:
        replaced = random.random(len(odd)) < _ODD_CELLS
        column[replaced] = random.choice(np.unique(column), replaced.sum())
    return odd
