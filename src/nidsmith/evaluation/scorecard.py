"""A model's results on labelled rows that it was not fitted on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.evaluation.confidence import Estimate, proportion
from nidsmith.evaluation.curves import Curve, curve_of
from nidsmith.evaluation.metrics import DEFAULT_BENIGN_SHARE, Metrics, measure
from nidsmith.model.model import Model
from nidsmith.table.flows import Flows


@dataclass(frozen=True)
class Overlap:
    """Test rows whose features also occur in training, and the metrics of the other rows."""

    rows: int
    share: float
    metrics_without: Metrics


@dataclass(frozen=True)
class Scorecard:
    """`detected_by_label` goes by the file's own labels, where they are finer than the classes."""

    requested_false_alarms: float
    metrics: Metrics
    overlap: Overlap | None
    detected_by_label: dict[str, Estimate]
    curve: Curve

    @property
    def over_budget(self) -> bool:
        return self.metrics.false_alarm_rate.low > self.requested_false_alarms


def judge_rows(model: Model, flows: Flows, rows: np.ndarray) -> pl.DataFrame:
    """What scoring needs of observed flows, encoded as `rows`. Frames of several batches can be joined."""
    verdicts = model.judge(rows)
    # The benign class goes by the model's name, whatever this file calls it.
    truth = flows.classes.replace(flows.benign, model.benign)
    return pl.DataFrame(
        {
            "class": truth.cast(pl.Categorical),
            "label": flows.tags["label"].cast(pl.Categorical),
            "called": verdicts.labels.astype(np.int16),
            "margin": verdicts.margin.astype(np.float32),
            "weight": flows.tags["weight"],
            "seen": model.was_fitted_on(rows),
        }
    )


def score(model: Model, judged: pl.DataFrame, benign_share: float | None = None) -> Scorecard:
    share = benign_share or model.provenance.settings.benign_share or DEFAULT_BENIGN_SHARE
    found = sorted(judged["class"].unique().to_list())
    # A class that differs from the model's only in letter case is the same class.
    by_spelling = {name.casefold(): name for name in model.verdict_names}
    own = {name: name if name in model.classes else by_spelling.get(name.casefold(), name) for name in found}
    names = list(dict.fromkeys([*model.verdict_names, *own.values()]))
    indices = {name: names.index(spelling) for name, spelling in own.items()}
    truth = judged["class"].cast(pl.String).replace_strict(indices, return_dtype=pl.Int32).to_numpy()
    called = np.array([names.index(name) for name in model.verdict_names])[judged["called"].to_numpy()]
    seen, weights, margins = (judged[name].to_numpy() for name in ("seen", "weight", "margin"))

    def metrics(mask: np.ndarray | slice) -> Metrics:
        return measure(truth[mask], called[mask], names, share, weights[mask], margins[mask])

    return Scorecard(
        model.provenance.calibration.false_alarms,
        metrics(slice(None)),
        Overlap(int(seen.sum()), float(seen.mean()), metrics(~seen)) if seen.any() else None,
        _by_label(judged.filter(truth > 0)),
        curve_of(margins, truth, weights, names),
    )


def score_flows(model: Model, flows: Flows, benign_share: float | None = None) -> Scorecard:
    real = flows.observed()
    return score(model, judge_rows(model, real, model.encode(real)), benign_share)


def _by_label(attacks: pl.DataFrame) -> dict[str, Estimate]:
    if attacks["label"].n_unique() <= attacks["class"].n_unique():
        return {}
    counts = attacks.group_by(pl.col("label").cast(pl.String)).agg((pl.col("called") > 0).sum(), pl.len())
    return {label: proportion(hits, rows) for label, hits, rows in counts.sort("label").iter_rows()}
