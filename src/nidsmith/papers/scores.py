"""The papers' way of scoring, by the likeliest class and with no threshold, summed up over seeds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from nidsmith.detectors.examples import Examples
from nidsmith.evaluation.metrics import DEFAULT_BENIGN_SHARE, Metrics, measure
from nidsmith.model.scorer import Scorer


@dataclass(frozen=True)
class Spread:
    """The mean, least and greatest value over the seeds for which a figure is defined."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        defined = [float(value) for value in values if not math.isnan(value)] or [math.nan]
        return cls(fmean(defined), min(defined), max(defined))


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
    def of(cls, runs: Sequence[Metrics]) -> "Scores":
        names = dict.fromkeys(name for run in runs for name in run.per_class)
        return cls(
            Spread.of(run.accuracy.value for run in runs),
            Spread.of(run.false_alarm_rate.value for run in runs),
            round(fmean(run.benign_rows for run in runs)),
            {name: _class_scores(name, [run for run in runs if name in run.per_class]) for name in names},
        )


def _class_scores(name: str, runs: Sequence[Metrics]) -> ClassScores:
    rows = [run.per_class[name] for run in runs]
    called = [dict(zip(run.names, run.confusion[run.names.index(name)], strict=True)) for run in runs]
    return ClassScores(
        # A class that is never named has precision 0 in the papers.
        Spread.of(row.precision.value if row.recall.value else 0.0 for row in rows),
        Spread.of(row.recall.value for row in rows),
        Spread.of(row.f1.value for row in rows),
        Spread.of(row.detected.value for row in rows),
        Spread.of(row.false_alarms for row in rows),
        Spread.of(row.f1_at_share for row in rows),
        {other: fmean(row.get(other, 0) for row in called) for counts in called for other in counts},
    )


def score(scorer: Scorer, examples: Examples, benign_share: float = DEFAULT_BENIGN_SHARE) -> Metrics:
    called = scorer.predict(examples.rows).argmax(axis=1)
    return measure(examples.labels, called, examples.classes, benign_share)
