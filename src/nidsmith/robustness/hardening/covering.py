"""Rules that each cover the whole reach of many attack rows, and few benign rows.

Boosting under monotone constraints learns such narrow pockets badly, when there are many. This is sequential
covering with FOIL's gain (Quinlan 1990), on the corners of the rows' boxes.
"""

from dataclasses import dataclass

import numpy as np

from nidsmith.model.tree_import import Tree
from nidsmith.robustness.hardening.corners import Corners, as_numbers
from nidsmith.schema.schema import Schema

_BINS = 128
_MOST_RULES, _MOST_FAILURES, _FEWEST_ROWS = 40, 4, 4
# A rule is taken to hold this many more benign rows than were seen in it.
_DOUBT = 1.5
# Each weaker attacker matters this much of the one before.
_DISCOUNT = 0.4
# The log-odds of a rule that covers every attack and no benign row.
_FULL_SCORE = 40.0
# Most of a rule's score is for rows within this factor of the attacks that it covers, in every feature.
_SLACK, _LOOSE_SHARE = 1.2, 0.1


@dataclass(frozen=True, eq=False)
class _Rule:
    """It holds where each signed cell is above its entry in `cuts`. `rows` are the attacks that it covers."""

    cuts: np.ndarray
    rows: np.ndarray
    benign_rows: int


def covering_trees(
    corners: Corners, weights: np.ndarray, benign: np.ndarray, schema: Schema, false_alarms: float
) -> tuple[list[Tree], np.ndarray]:
    """A tree for each rule, and for each attack row the first attacker that the rules withstand, or 0."""
    lower, upper = (np.concatenate([corners.frozen, side]) for side in (corners.rising, corners.falling))
    features, signs = np.concatenate([lower, upper]), np.repeat([1, -1], [len(lower), len(upper)])
    steps = as_numbers(np.concatenate([corners.low[:, :, lower], -corners.high[:, :, upper]], axis=2))
    learner = _RuleLearner(
        steps, weights / weights.sum(), as_numbers(benign[:, features]) * signs.astype("f4")
    )
    nominal = np.array([schema.features[index].is_nominal for index in features])
    gap = np.array([0.5 if schema.features[index].is_whole else 1e-30 for index in features])
    trees, withstood, affordable = [], np.full(len(weights), -1), false_alarms * len(benign)
    for attacker, cells in enumerate(steps):
        for rule in learner.rules(attacker, np.flatnonzero(withstood < 0), affordable):
            share = learner.weights[rule.rows].sum()
            if rule.benign_rows <= affordable * min(2 * share, 1):
                withstood[rule.rows] = attacker
            worth = share * _DISCOUNT**attacker * (1 - 2 / len(rule.rows)) / (1 + rule.benign_rows / _DOUBT)
            hull = cells[rule.rows].min(axis=0).astype(np.float64)
            hull = np.where(nominal, hull, np.minimum(hull / _SLACK, hull * _SLACK))
            tight = np.minimum(hull - gap, np.nextafter(hull.astype("f4"), np.float32(-np.inf)))
            tight[(tight <= rule.cuts) | (tight < learner.least)] = -np.inf
            trees.append(_chain(rule.cuts, tight, features, signs, _FULL_SCORE * np.sqrt(worth)))
    return trees, np.maximum(withstood, 0)


class _RuleLearner:
    """Cells are signed so that larger is more like an attack. `steps` is attackers by rows by columns."""

    def __init__(self, steps: np.ndarray, weights: np.ndarray, benign: np.ndarray) -> None:
        pooled = np.sort(steps.reshape(-1, steps.shape[2]).T)
        self.edges = [
            np.unique(own) for own in pooled[:, np.linspace(0, pooled.shape[1] - 1, _BINS, dtype=int)]
        ]
        self.steps, self.weights, self.benign, self.least = steps, weights, benign, benign.min(axis=0)
        self.benign_bins = self._bins(benign)
        self.all_benign = self._reaching(self.benign_bins)

    def _bins(self, cells: np.ndarray) -> np.ndarray:
        """Numbered through all columns, so that one count serves them all."""
        bins = [
            np.searchsorted(edges, column, "right") for edges, column in zip(self.edges, cells.T, strict=True)
        ]
        return np.stack(bins, axis=1) + (_BINS + 1) * np.arange(len(bins))

    def _reaching(self, bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each bin, how much lies in it or higher in its column."""
        repeated = None if weights is None else np.repeat(weights, bins.shape[1])
        counts = np.bincount(bins.ravel(), repeated, bins.shape[1] * (_BINS + 1)).reshape(bins.shape[1], -1)
        return counts[:, ::-1].cumsum(axis=1)[:, ::-1].ravel()

    def rules(self, attacker: int, rows: np.ndarray, affordable: float) -> list[_Rule]:
        bins, rules, failures = self._bins(self.steps[attacker]), list[_Rule](), 0
        while len(rows) >= _FEWEST_ROWS and len(rules) < _MOST_RULES and failures < _MOST_FAILURES:
            rule = self._grow(bins, rows)
            rows = np.setdiff1d(rows, rule.rows, assume_unique=True)
            if len(rule.rows) >= _FEWEST_ROWS and rule.benign_rows <= affordable:
                rules.append(rule)
            else:
                failures += 1
        return rules

    def _grow(self, bins: np.ndarray, rows: np.ndarray) -> _Rule:
        cuts, inside, benign = np.full(bins.shape[1], -np.inf), np.arange(len(self.benign)), self.all_benign
        while len(inside):
            covered = self._reaching(bins[rows], self.weights[rows])
            odds = np.log(np.maximum(covered, 1e-300) / (benign + _DOUBT))
            gain = covered * (odds - odds[0])
            if gain[best := int(gain.argmax())] <= 1e-12:
                break
            column, edge = divmod(best, _BINS + 1)
            stays = self.benign_bins[inside, column] >= best
            cuts[column] = (
                float(self.benign[inside[~stays], column].max()) + float(self.edges[column][edge - 1])
            ) / 2
            rows, inside = rows[bins[rows, column] >= best], inside[stays]
            benign = self._reaching(self.benign_bins[inside])
        return _Rule(cuts, rows, len(inside))


def _chain(
    loose: np.ndarray, tight: np.ndarray, features: np.ndarray, signs: np.ndarray, score: float
) -> Tree:
    """Node 2k makes test k. A row that fails it ends at node 2k + 1, and any other goes on."""
    first, second = (np.flatnonzero(np.isfinite(cuts)) for cuts in (loose, tight))
    columns = np.concatenate([first, second])
    thresholds, rises = np.concatenate([loose[first], tight[second]]) * signs[columns], signs[columns] > 0
    tests, size = 2 * np.arange(len(columns)), 2 * len(columns) + 1
    left, right, feature = np.full(size, -1), np.full(size, -1), np.zeros(size, int)
    threshold, value = np.zeros(size), np.zeros(size)
    left[tests], right[tests] = tests + 2 - rises, tests + 1 + rises
    feature[tests], threshold[tests] = features[columns], thresholds
    value[2 * len(first) :], value[-1] = _LOOSE_SHARE * score, score
    # So that an explanation credits each test with its part of the score.
    value[tests] = score * np.arange(len(columns)) / max(len(columns), 1)
    return Tree(left, right, feature, threshold, threshold < 0, value[:, None])
