"""ROC and precision-recall curves, and the areas under them. Rows count by their weights."""

from dataclasses import dataclass, field

import numpy as np

ALL_ATTACKS = "All attacks"
_POINTS = 40


@dataclass(frozen=True)
class Curve:
    """Each class against the benign rows, as the threshold falls. It describes; nothing is chosen from it.

    All lists run over the same thresholds. `detection_rates` against `false_alarm_rates` is the ROC curve,
    and `precisions` against `detection_rates` the precision-recall curve. The `overall` lists are those of
    all attack rows together.
    """

    false_alarm_rates: list[float] = field(default_factory=list)
    detection_rates: dict[str, list[float]] = field(default_factory=dict)
    precisions: dict[str, list[float]] = field(default_factory=dict)
    overall_detection_rates: list[float] = field(default_factory=list)
    overall_precisions: list[float] = field(default_factory=list)


class Ranking:
    """Scores in order, with the weight that lies at or above each."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(scores)
        self.scores, self.weights = scores[order], weights[order].astype(np.float64)
        self._from = np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)
        self.total = float(self._from[0])

    def above(self, cuts: np.ndarray) -> np.ndarray:
        return self._from[np.searchsorted(self.scores, cuts, side="right")]

    def at_or_above(self, cuts: np.ndarray) -> np.ndarray:
        return self._from[np.searchsorted(self.scores, cuts)]


def areas(attacks: Ranking, benign: Ranking) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. NaN unless both sides have rows."""
    if not (attacks.total and benign.total):
        return np.nan, np.nan
    alarms, hits = benign.at_or_above(attacks.scores), attacks.at_or_above(attacks.scores)
    outranked = (alarms + benign.above(attacks.scores)) / (2 * benign.total)
    roc, precision = (
        np.average(each, weights=attacks.weights) for each in (1 - outranked, hits / (hits + alarms))
    )
    return float(roc), float(precision)


def curve_of(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, names: list[str]) -> Curve:
    """Thresholds lie closely among the highest benign scores, where budgets are, and evenly among attacks."""
    benign, attacks = (Ranking(scores[side], weights[side]) for side in (truth == 0, truth > 0))
    if len(benign.scores) < 2:
        return Curve()
    top = benign.scores[-np.geomspace(1, len(benign.scores), _POINTS).astype(int)]
    even = attacks.scores[:: 1 + len(attacks.scores) // _POINTS]
    cuts = np.unique(np.concatenate([[-np.inf], top, even]))[::-1]
    alarms = benign.above(cuts)

    def points(side: Ranking) -> tuple[list[float], list[float]]:
        hits = side.above(cuts)
        precisions = np.divide(hits, hits + alarms, out=np.ones(len(cuts)), where=hits + alarms > 0)
        return ((hits / side.total).tolist(), precisions.tolist()) if side.total else ([], [])

    by_class = {
        names[k]: points(Ranking(scores[truth == k], weights[truth == k])) for k in np.unique(truth) if k
    }
    rates, precisions = ({name: pair[index] for name, pair in by_class.items()} for index in range(2))
    return Curve((alarms / benign.total).tolist(), rates, precisions, *points(attacks))
