"""Rules that each cover the whole reach of many attack rows, and few benign rows.

Boosting under monotone constraints learns such narrow pockets badly, when there are many. This is sequential
covering with FOIL's gain (Quinlan 1990), on the corners of the rows' boxes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nidsmith.model.trees.importing import Tree
from nidsmith.robustness.hardening.corners import Corners, as_numbers
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import bound

_BINS = 128
_MOST_RULES, _MOST_FAILURES, _FEWEST_ROWS = 50, 15, 4
# A rule is taken to hold this many more benign rows than were seen in it.
_DOUBT = 0.5
# Half of the benign weight lies on blurred copies, so that a rule also pays for coming near benign rows.
_BLUR, _BLURRED_ROWS = 0.3, 20_000
# A rule is drawn in around its rows: past all but this share of them in each feature, by up to this factor.
# Those that it sheds get rules of their own.
_STRAYS, _SLACK = 0.03, 1.2
# The log-odds of a rule that covers every attack and no benign row, and its share outside the drawn-in box.
_FULL_SCORE, _LOOSE_SHARE = 40.0, 0.1
# Each weaker attacker matters this much of the one before.
_DISCOUNT = 0.3


@dataclass(frozen=True, eq=False)
class _Rule:
    """It holds where each signed cell is above its entry in `loose` and in `tight`, as for these `rows`."""

    loose: np.ndarray
    tight: np.ndarray
    rows: np.ndarray
    benign_rows: float


def covering_trees(
    corners: Corners,
    weights: np.ndarray,
    benign: np.ndarray,
    schema: Schema,
    false_alarms: float,
    random: np.random.Generator,
) -> tuple[list[Tree], np.ndarray]:
    """A tree for each rule, and for each attack row the first attacker that the rules withstand, or 0."""
    lower, upper = (np.concatenate([corners.frozen, side]) for side in (corners.rising, corners.falling))
    columns, signs = (
        np.concatenate([lower, upper]),
        np.repeat(np.array([1, -1], "f4"), [len(lower), len(upper)]),
    )
    steps = as_numbers(np.concatenate([corners.low[:, :, lower], -corners.high[:, :, upper]], axis=2))
    read, positions = np.unique(columns, return_inverse=True)
    blurred, masses = _blurred(as_numbers(benign[:, read]), [schema.features[k] for k in read], random)
    features, weights = [schema.features[k] for k in columns], weights / weights.sum()
    learner = _RuleLearner(features, steps, weights, blurred[:, positions] * signs, masses)
    trees, withstood, affordable = [], np.full(len(weights), -1), false_alarms * len(benign)
    for attacker in range(len(steps)):
        for rule in learner.rules(attacker, np.flatnonzero(withstood < 0), affordable):
            share = weights[rule.rows].sum()
            if rule.benign_rows <= affordable * min(2 * share, 1):
                withstood[rule.rows] = attacker
            worth = share * _DISCOUNT**attacker * (1 - 2 / len(rule.rows)) / (1 + rule.benign_rows / _DOUBT)
            trees.append(_chain(rule, columns, signs, _FULL_SCORE * np.sqrt(worth)))
    return trees, np.maximum(withstood, 0)


def _blurred(
    benign: np.ndarray, features: list[Feature], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and noisy copies of them, with how many rows each counts for."""
    copies = benign[np.resize(random.permutation(len(benign)), min(_BLURRED_ROWS, 5 * len(benign)))]
    for feature, column in zip(features, copies.T, strict=True):
        if not feature.is_nominal:
            column *= np.exp(_BLUR * random.standard_normal(len(copies), np.float32))
            bound(feature, column)
    masses = np.repeat([1, len(benign) / len(copies)], [len(benign), len(copies)]) / 2
    return np.concatenate([benign, copies]), masses


class _RuleLearner:
    """Cells are signed so that larger is more like an attack. `steps` is attackers by rows by columns."""

    def __init__(
        self,
        features: list[Feature],
        steps: np.ndarray,
        weights: np.ndarray,
        benign: np.ndarray,
        masses: np.ndarray,
    ) -> None:
        pooled = np.sort(steps.reshape(-1, len(features)).T)
        self.edges = list(map(np.unique, pooled[:, np.linspace(0, pooled.shape[1] - 1, _BINS, dtype=int)]))
        self.nominal = np.array([feature.is_nominal for feature in features])
        self.steps, self.weights, self.benign, self.masses = steps, weights, benign, masses
        self.benign_bins, self.least = self._bins(benign), benign.min(axis=0)
        self.all_benign = self._reaching(self.benign_bins, masses)

    def _bins(self, cells: np.ndarray) -> np.ndarray:
        """Numbered through all columns, so that one count serves them all."""
        pairs = zip(self.edges, cells.T, strict=True)
        bins = np.stack([np.searchsorted(edges, column, "right") for edges, column in pairs], axis=1)
        return bins + (_BINS + 1) * np.arange(cells.shape[1])

    def _reaching(self, bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each bin, how much lies in it or higher in its column."""
        width = bins.shape[1]
        counts = np.bincount(bins.ravel(), np.repeat(weights, width), width * (_BINS + 1)).reshape(width, -1)
        return counts[:, ::-1].cumsum(axis=1)[:, ::-1].ravel()

    def rules(self, attacker: int, rows: np.ndarray, affordable: float) -> Iterator[_Rule]:
        cells, failures = self.steps[attacker], 0
        bins = self._bins(cells)
        for _ in range(_MOST_RULES):
            if len(rows) < _FEWEST_ROWS or failures == _MOST_FAILURES:
                return
            rule = self._drawn_in(cells, *self._grow(bins, rows))
            rows = np.setdiff1d(rows, rule.rows, assume_unique=True)
            if len(rule.rows) >= _FEWEST_ROWS and rule.benign_rows <= affordable:
                yield rule
            else:
                failures += 1

    def _grow(self, bins: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A rule's cuts, and the attack and benign rows above them."""
        cuts, inside, benign = np.full(bins.shape[1], -np.inf), np.arange(len(self.benign)), self.all_benign
        while len(inside):
            covered = self._reaching(bins[rows], self.weights[rows])
            odds = np.log(np.maximum(covered, 1e-300) / (benign + _DOUBT))
            gain = covered * (odds - odds[0])
            if gain[best := int(gain.argmax())] <= 1e-12:
                break
            column, edge = divmod(best, _BINS + 1)
            stays = self.benign_bins[inside, column] >= best
            nearest = self.benign[inside[~stays], column].max()
            cuts[column] = (float(nearest) + float(self.edges[column][edge - 1])) / 2
            rows, inside = rows[bins[rows, column] >= best], inside[stays]
            benign = self._reaching(self.benign_bins[inside], self.masses[inside])
        return cuts, rows, inside

    def _drawn_in(self, cells: np.ndarray, loose: np.ndarray, rows: np.ndarray, inside: np.ndarray) -> _Rule:
        ranked = np.sort(cells[rows], axis=0)
        edge, middle = ranked[int(_STRAYS * len(rows))], ranked[len(rows) // 2]
        wider = np.maximum(2 * edge - middle, np.minimum(edge / _SLACK, edge * _SLACK))
        tight = np.where(self.nominal, edge, wider)
        # Just below, since a cut is exclusive, but not so near 0 that it would round to it.
        tight = np.nextafter(tight - np.float32(1e-30), np.float32(-np.inf))
        tight[(tight <= loose) | (tight < self.least)] = -np.inf
        within = (cells[rows] > tight).all(axis=1)
        benign_rows = self.masses[inside[(self.benign[inside] > tight).all(axis=1)]].sum()
        return _Rule(loose, tight, rows[within], benign_rows)


def _chain(rule: _Rule, columns: np.ndarray, signs: np.ndarray, score: float) -> Tree:
    """Node 2k makes test k. A row that fails it ends at node 2k + 1, and any other goes on."""
    first, second = (np.flatnonzero(np.isfinite(cuts)) for cuts in (rule.loose, rule.tight))
    tested = np.concatenate([first, second])
    cuts, rises = np.concatenate([rule.loose[first], rule.tight[second]]), signs[tested] > 0
    tests, size = 2 * np.arange(len(tested)), 2 * len(tested) + 1
    left, right, feature = np.full(size, -1), np.full(size, -1), np.zeros(size, int)
    threshold, value = np.zeros(size), np.zeros(size)
    left[tests], right[tests] = tests + 2 - rises, tests + 1 + rises
    feature[tests], threshold[tests] = columns[tested], cuts * signs[tested]
    value[2 * len(first) :], value[-1] = _LOOSE_SHARE * score, score
    # So that an explanation credits each test with its part of the score.
    value[tests] = score * np.arange(len(tested)) / max(len(tested), 1)
    return Tree(left, right, feature, threshold, threshold < 0, value[:, None])
