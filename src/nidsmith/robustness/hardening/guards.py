"""Heads that are built to be proved.

A guard reads each bounded feature twice: one copy can only raise its score, and the other only lower it.
An attack row is fitted with the least value within its reach in the first copy, and the greatest in the
second. No allowed change scores below that corner, so what is fitted is the proved score itself.
A feature that the attacker sets at will is not read at all.
"""

from dataclasses import replace

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import assemble
from nidsmith.robustness.hardening.corners import Corners
from nidsmith.robustness.hardening.covering import covering_trees
from nidsmith.schema.threat import ThreatModel

_ATTACK_ROWS, _BENIGN_ROWS = 4000, 25_000
_ROUNDS = 100
# Where most of what a guard reads is bounded, rules do the work, and a few trees rank what they leave.
_RULED_ATTACK_ROWS, _RULED_BENIGN_ROWS, _RULED_ROUNDS = 1200, 6000, 20
# Rules are fitted on more benign rows, but read no more than the features that a few trees use most.
_COVERED_BENIGN_ROWS, _RULED_FEATURES = 60_000, 20
# Those trees count for only so much, since they give some score to many benign rows.
_RANKING_SHARE = 0.4
# Benign rows with some frozen cells replaced count a little as attacks. They close the space around benign
# traffic, which helps with kinds of attack that training lacks.
_OUTLIER_SHARE, _OUTLIER_CELLS, _OUTLIER_WEIGHT = 0.3, 0.25, 0.03


def guarded_groups(examples: Examples, threat_model: ThreatModel) -> dict[str, list[int]]:
    """Each guard's name and labels: classes with the same blocks, unless they can set every feature."""
    groups: dict[str, list[int]] = {}
    for label in np.unique(examples.labels[examples.labels > 0]).tolist():
        free = {name for entry in threat_model.allowances_of(examples.classes[label]) for name in entry.free}
        if not free.issuperset(examples.schema.names):
            groups.setdefault(repr(threat_model.blocks_of(examples.classes[label])), []).append(label)

    def name(labels: list[int]) -> str:
        return "guard" if len(groups) == 1 else f"guard of {', '.join(examples.classes[k] for k in labels)}"

    return {name(labels): labels for labels in groups.values()}


def fit_guard(
    threat_model: ThreatModel, labels: list[int], false_alarms: float, examples: Examples, seed: int
) -> TreeEnsemble:
    random, own = np.random.default_rng(seed), [k in labels for k in range(len(examples.classes))]
    benign = examples.sample([_COVERED_BENIGN_ROWS] + [0] * len(own), random).rows
    attacks = examples.sample([_RULED_ATTACK_ROWS * wanted for wanted in own], random)
    corners, order = Corners.of(attacks, threat_model), random.permutation(len(benign))
    if len(corners.rising) + len(corners.falling) <= len(corners.frozen):
        attacks = examples.sample([_ATTACK_ROWS * wanted for wanted in own], random)
        widest, some = np.zeros(len(attacks), int), benign[order[:_BENIGN_ROWS]]
        return _boost(Corners.of(attacks, threat_model), widest, attacks, some, _ROUNDS, seed)
    some = benign[order[:_RULED_BENIGN_ROWS]]
    if len(np.unique(corners.columns)) > _RULED_FEATURES:
        weakest = np.full(len(attacks), len(corners.low) - 1)
        pilot = _boost(corners, weakest, attacks, some, _RULED_ROUNDS, seed)
        uses = np.bincount(pilot.feature[~pilot.is_leaf], minlength=benign.shape[1])
        read = np.unique(corners.columns)
        corners = corners.reading(read[np.argsort(-uses[read], kind="stable")[:_RULED_FEATURES]])
    weights = attacks.weights / np.sqrt(np.bincount(attacks.labels, attacks.weights)[attacks.labels])
    rules, withstood = covering_trees(corners, weights, benign, examples.schema, false_alarms, random)
    boosted = _boost(corners, withstood, attacks, some, _RULED_ROUNDS, seed)
    boosted = replace(boosted, value=boosted.value * _RANKING_SHARE)
    return _added(boosted, assemble(rules)) if rules else boosted


def _added(first: TreeEnsemble, second: TreeEnsemble) -> TreeEnsemble:
    nodes = np.int32(len(first.left))
    later = replace(second, bounds=second.bounds[1:] + nodes, left=second.left + nodes).arrays()
    return TreeEnsemble(
        **{name: np.concatenate([array, later[name]]) for name, array in first.arrays().items()}
    )


def _boost(
    corners: Corners, attackers: np.ndarray, attacks: Examples, benign: np.ndarray, rounds: int, seed: int
) -> TreeEnsemble:
    # If nothing tells these attacks from benign rows, the trees still need some column.
    blank = int(not len(corners.columns))
    harmless, worst = corners.plain(benign), corners.worst(attackers)
    outliers = _synthetic_outliers(harmless, len(corners.frozen), np.random.default_rng(seed))
    weights = (
        np.ones(len(benign)),
        attacks.weights_against(len(benign)),
        np.full(len(outliers), _OUTLIER_WEIGHT),
    )
    counts = [len(corners.frozen) + blank, len(corners.rising), len(corners.falling)]
    trees = boost_trees(
        np.pad(np.concatenate([harmless, worst, outliers]), ((0, 0), (0, blank))),
        np.repeat([0, 1], [len(benign), len(worst) + len(outliers)]),
        np.concatenate(weights),
        seed,
        rounds,
        learning_rate=min(15 / rounds, 0.5),
        monotone_constraints=np.repeat([0, 1, -1], counts).tolist(),
    )
    return trees.reading(np.pad(corners.columns, (0, blank)))


def _synthetic_outliers(benign: np.ndarray, frozen_columns: int, random: np.random.Generator) -> np.ndarray:
    mostly_frozen = 2 * frozen_columns >= max(benign.shape[1], 1)
    outliers = benign[random.random(len(benign)) < _OUTLIER_SHARE * mostly_frozen]
    for column in outliers.T[: frozen_columns if len(outliers) else 0]:
        replaced = random.random(len(outliers)) < _OUTLIER_CELLS
        column[replaced] = random.choice(np.unique(column), replaced.sum())
    return outliers
