"""Resetting a model's thresholds on one's own benign traffic."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.evaluation.confidence import Estimate, proportion
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.model.baseline import Baseline
from nidsmith.model.calibration import recalibrate, shared_for_elsewhere
from nidsmith.model.file import load_model, save_model
from nidsmith.model.model import Model
from nidsmith.model.provenance import Calibration
from nidsmith.model.settings import check_share
from nidsmith.monitor.drift import is_from_elsewhere
from nidsmith.pipeline.reading import stream_for_model
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section, Text
from nidsmith.report.result import Result, notes_section
from nidsmith.report.wording import percent, percent_with_interval
from nidsmith.table.flows import Flows
from nidsmith.table.keys import occurs_once, row_keys
from nidsmith.table.sampling import sample_stream


@dataclass(frozen=True, repr=False)
class Recalibration(Result):
    model: Model = field(metadata=NOT_IN_JSON)
    path: PathLike | None
    false_alarm_rate_before: Estimate
    calibration: Calibration
    threshold_before: float
    threshold: float
    notes: tuple[str, ...]

    def document(self) -> Document:
        now = self.calibration
        lines = [
            f"Before: {percent_with_interval(self.false_alarm_rate_before)} of {now.benign_rows:,} "
            f"benign rows raised an alert, at a threshold of {self.threshold_before:.6g}.",
            f"Now: {percent(now.alarms / now.benign_rows)} do, for a budget of {percent(now.false_alarms)}, "
            f"at a threshold of {self.threshold:.6g}.",
            "Earlier detection rates and proofs no longer hold. Run 'evaluate' and 'audit' again.",
        ]
        subtitle = f"Saved as {self.path}" if self.path else ""
        return Document(
            "New thresholds", subtitle, (), [Section("", [*map(Text, lines)]), notes_section(self.notes)]
        )


def calibrate(
    model: PathLike | Model,
    data: Data,
    out: PathLike | None = None,
    *,
    false_alarms: float | None = None,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Recalibration:
    """Set new thresholds on benign flows or captures, without retraining.

    Unlabelled rows count as benign, so an attack among them raises the thresholds. Rows labelled as attacks
    are left out, and so is the training file itself. `false_alarms` defaults to the model's own budget.
    """
    check_share("--false-alarms", false_alarms)
    refuse_overwrite(out, [model, reading.get("schema"), *as_items(data)])
    before = load_model(model)
    left_out = Counter[str]()
    stream = stream_for_model(before, data, ReadOptions(**reading))
    flows = sample_stream(_benign_rows(stream, left_out), seed)
    traffic = before.encode(flows)
    is_reused = _training_rows(before, traffic, seed)
    rows, left_out["that the model was fitted on"] = traffic[~is_reused], int(is_reused.sum())
    notes = [*flows.notes, *(f"Left out {count:,} rows {why}." for why, count in left_out.items() if count)]
    if not len(rows):
        raise InputError(" ".join([f"{flows.source} has no new benign rows.", *notes, "Give other traffic."]))
    # Rows that set no threshold are ordinary traffic all the same.
    moved = replace(before, baseline=Baseline.of(traffic))
    if is_from_elsewhere(before, traffic):
        moved = replace(moved, heads=shared_for_elsewhere(before.heads))
        notes.append(
            "This traffic is far from the model's earlier benign rows. Training with it as --network may "
            "detect more."
        )
    after = recalibrate(moved, rows, false_alarms or before.provenance.calibration.false_alarms)
    if out is not None:
        save_model(after, out)
    calibration = after.provenance.calibration
    rate = proportion(int((before.margins(rows) > 0).sum()), len(rows))
    return Recalibration(
        after, out, rate, calibration, before.threshold, after.threshold, (*notes, *calibration.notes)
    )


def _benign_rows(stream: Iterable[Flows], left_out: Counter[str]) -> Iterator[Flows]:
    for chunk in stream:
        flows = chunk.observed()
        flows = replace(flows, tags=flows.tags.with_columns(pl.col("class").fill_null(flows.benign)))
        harmless = flows.is_class(flows.benign)
        left_out["labelled as attacks"] += int((~harmless).sum())
        yield flows.take(harmless)


def _training_rows(model: Model, rows: np.ndarray, seed: int) -> np.ndarray:
    """The rows to leave out because they come from the training data, where scores are too low.

    New traffic repeats training rows too, and those count. Only the training data itself has far fewer new
    rows than expected and also holds the rare ones. Its rows are then thinned to the usual share of repeats.
    """
    seen, expected = model.was_fitted_on(rows), model.provenance.new_share
    new = int((~seen).sum())
    if new >= expected * len(rows) / 2 or (seen & occurs_once(row_keys(rows))).sum() <= new:
        return np.zeros(len(rows), bool)
    return seen & (np.random.default_rng(seed).random(len(rows)) >= new * (1 / expected - 1) / seen.sum())
