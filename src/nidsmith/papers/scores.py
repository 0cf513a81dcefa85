"""The papers' way of scoring, by the likeliest class and with no threshold."""

import math
from dataclasses import dataclass

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.evaluation.metrics import DEFAULT_BENIGN_SHARE, measure
from nidsmith.model.scorer import Scorer
from nidsmith.table.keys import row_keys


@dataclass(frozen=True)
class Spread:
    """The mean, least and greatest value over the seeds for which a figure is defined."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, *values: float) -> Spread:
        defined = [float(value) for value in values if not math.isnan(value)] or [math.nan]
        return cls(sum(defined) / len(defined), min(defined), max(defined))

    def gain_over(self, other: Spread) -> str:
        if self.mean <= other.mean:
            return "no gain"
        return "a gain on every seed" if self.low > other.high > other.low else "no clear gain"


@dataclass(frozen=True)
class ClassScores:
    """`detected` counts alerts of any class; `false_alarms` are benign rows given this class."""

    precision: Spread
    recall: Spread
    f1: Spread
    detected: Spread
    false_alarms: Spread
    f1_at_share: Spread
    called: dict[str, float]


@dataclass(frozen=True)
class Scores:
    accuracy: Spread
    false_alarm_rate: Spread
    benign_rows: int
    classes: dict[str, ClassScores]

    @classmethod
    def of(cls, truth: Examples, called: np.ndarray, benign_share: float = DEFAULT_BENIGN_SHARE) -> Scores:
        run, classes = measure(truth.labels, called, truth.classes, benign_share), {}
        for name, row in run.per_class.items():
            # A class that is never named has precision 0 in the papers.
            rates = row.precision.value if row.recall.value else 0.0, row.recall.value, row.f1.value
            spreads = map(Spread.of, (*rates, row.detected.value, row.false_alarms, row.f1_at_share))
            counts = np.bincount(
                called[truth.labels == truth.classes.index(name)], minlength=len(truth.classes)
            )
            classes[name] = ClassScores(*spreads, dict(zip(truth.classes, counts * 1.0, strict=True)))  # type: ignore[call-arg, arg-type]
        accuracy, false_alarms = Spread.of(run.accuracy.value), Spread.of(run.false_alarm_rate.value)
        return cls(accuracy, false_alarms, round(run.benign_rows), classes)


def likeliest(scorer: Scorer, rows: np.ndarray) -> np.ndarray:
    """Each distinct row is scored once, since kNN and the SVM are slow."""
    _, first, which = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return scorer.predict(rows[first]).argmax(axis=1)[which]


def score(scorer: Scorer, examples: Examples, benign_share: float = DEFAULT_BENIGN_SHARE) -> Scores:
    return Scores.of(examples, likeliest(scorer, examples.rows), benign_share)
