"""How well a detector's verdicts match the true classes."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from nidsmith.evaluation.confidence import UNMEASURED, Estimate, f1_from_overlap, proportion
from nidsmith.evaluation.curves import Ranking, areas

DEFAULT_BENIGN_SHARE = 0.99
_RESAMPLES = 400


@dataclass(frozen=True)
class ClassMetrics:
    """`recall` counts rows named as this class; `detected` counts rows that raise an alert of any class.

    `false_alarms` are benign rows named as this class. The figures `at_share` weight benign rows to make
    up `Metrics.benign_share` of the traffic. The areas are those of this class against the benign rows.
    """

    support: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    detected: Estimate
    false_alarms: int
    precision_at_share: float
    f1_at_share: float
    roc_auc: float
    pr_auc: float


@dataclass(frozen=True)
class Metrics:
    """`confusion[i][j]` counts rows of class names[i] called names[j]; names[0] is benign.

    `macro_f1` is the mean over the classes that have rows. `roc_auc` and `pr_auc`, the average precision,
    are the areas under the curves of attack against benign. The second depends on the share of attack rows.
    """

    rows: int
    accuracy: Estimate
    binary_accuracy: Estimate
    macro_f1: Estimate
    detection_rate: Estimate
    false_alarm_rate: Estimate
    false_alarms: int
    benign_rows: int
    false_alarms_per_million: Estimate
    benign_share: float
    precision_at_share: Estimate
    roc_auc: float
    pr_auc: float
    per_class: dict[str, ClassMetrics]
    names: tuple[str, ...]
    confusion: list[list[int]]


class _Tally:
    """Confusion matrices of the rows, of their weights and of their squared weights."""

    def __init__(self, truth: np.ndarray, called: np.ndarray, weights: np.ndarray, size: int) -> None:
        cells = truth.astype(np.int64) * size + called
        self.rows, self.weight, self.squares = (
            np.bincount(cells, each, size * size).reshape(size, size) for each in (None, weights, weights**2)
        )

    def share(self, hits: np.ndarray, among: np.ndarray) -> Estimate:
        """The weighted share of some cells among others, with Kish's effective number of rows."""
        total = self.weight[among].sum()
        if not total:
            return UNMEASURED
        rows = total**2 / self.squares[among].sum()
        return proportion(self.weight[hits & among].sum() / total * rows, rows)


def measure(
    truth: np.ndarray,
    called: np.ndarray,
    names: Sequence[str],
    benign_share: float = DEFAULT_BENIGN_SHARE,
    weights: np.ndarray | None = None,
    scores: np.ndarray | None = None,
) -> Metrics:
    """`truth` and `called` index `names`, whose first is benign. `weights` undo a sampling of the rows.

    The areas need `scores`, which are higher for attacks.
    """
    counted = np.ones(len(truth)) if weights is None else weights.astype(float)
    tally = _Tally(truth, called, counted, len(names))
    benign = None if scores is None else Ranking(scores[truth == 0], counted[truth == 0])

    def areas_of(attacks: np.ndarray) -> dict[str, Any]:
        found = (np.nan, np.nan)
        if benign and scores is not None:
            found = areas(Ranking(scores[attacks], counted[attacks]), benign)
        return dict(zip(("roc_auc", "pr_auc"), found, strict=True))

    is_of, called_as = np.indices(tally.rows.shape)
    right, alerted, every = is_of == called_as, called_as > 0, is_of >= 0
    detection, false_alarm = tally.share(alerted, is_of > 0), tally.share(alerted, is_of == 0)
    odds = benign_share / (1 - benign_share)
    at_share = tally.weight.astype(float)
    at_share[0] *= _ratio(odds * at_share[1:].sum(), at_share[0].sum())

    def of_class(k: int) -> ClassMetrics:
        return ClassMetrics(
            support=int(tally.rows[k].sum()),
            precision=tally.share(right, called_as == k),
            recall=tally.share(right, is_of == k),
            f1=f1_from_overlap(tally.share(right, (is_of == k) | (called_as == k))),
            detected=tally.share(alerted, is_of == k),
            false_alarms=int(tally.rows[0, k]) if k else 0,
            precision_at_share=_ratio(at_share[k, k], at_share[:, k].sum()),
            f1_at_share=_ratio(2 * at_share[k, k], at_share[:, k].sum() + at_share[k].sum()),
            **areas_of((truth == k) & (k > 0)),
        )

    def precision(detected: float, alarmed: float) -> float:
        return _ratio(detected, detected + odds * alarmed)

    shown = np.union1d(0, np.flatnonzero(tally.rows.sum(axis=0) + tally.rows.sum(axis=1)))
    return Metrics(
        rows=len(truth),
        accuracy=tally.share(right, every),
        binary_accuracy=tally.share((is_of > 0) == alerted, every),
        macro_f1=_macro_f1(tally),
        detection_rate=detection,
        false_alarm_rate=false_alarm,
        false_alarms=int(tally.rows[0, 1:].sum()),
        benign_rows=int(tally.rows[0].sum()),
        false_alarms_per_million=Estimate(*(1e6 * rate for rate in astuple(false_alarm))),
        benign_share=benign_share,
        precision_at_share=Estimate(
            precision(detection.value, false_alarm.value),
            precision(detection.low, false_alarm.high),
            precision(detection.high, false_alarm.low),
        ),
        **areas_of(truth > 0),
        per_class={names[k]: of_class(k) for k in np.flatnonzero(tally.rows.sum(axis=1)).tolist()},
        names=tuple(names[k] for k in shown),
        confusion=tally.rows[np.ix_(shown, shown)].tolist(),
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _macro_f1(tally: _Tally) -> Estimate:
    """The interval is a bootstrap within each class."""
    rows, totals = tally.rows.sum(axis=1), tally.weight.sum(axis=1)
    present = np.flatnonzero(rows)
    if not len(present):
        return UNMEASURED
    random = np.random.default_rng(0)
    hits, called = np.zeros((2, 1 + _RESAMPLES, len(rows)))
    for k in present:
        resampled = random.multinomial(rows[k], tally.weight[k] / totals[k], _RESAMPLES) * totals[k] / rows[k]
        draws = np.vstack([tally.weight[k], resampled])
        hits[:, k] = draws[:, k]
        called += draws
    scores = (2 * hits[:, present] / (called + totals)[:, present]).mean(axis=1)
    return Estimate(float(scores[0]), *np.quantile(scores, [0.025, 0.975]).tolist())
