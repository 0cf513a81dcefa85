"""Measuring a saved model on labelled rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import polars as pl

from nidsmith.errors import InputError
from nidsmith.evaluation.scorecard import Scorecard, judge_rows, score
from nidsmith.io.load import Data, ReadOptions
from nidsmith.io.options import ReadKeywords
from nidsmith.model.model import Model
from nidsmith.model.settings import check_share
from nidsmith.monitor.drift import DriftMonitor
from nidsmith.pipeline.conversion import is_ours, model_for
from nidsmith.pipeline.reading import stream_for_model
from nidsmith.report import scores
from nidsmith.report.document import Document
from nidsmith.report.result import Result, notes_section
from nidsmith.table.flows import Flows


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    scores: Scorecard
    notes: tuple[str, ...]

    def document(self) -> Document:
        card = self.scores
        return Document(
            "Evaluation",
            answers=[scores.catches_answer(card), scores.false_alarms_answer(card)],
            sections=[
                scores.scores_section(card),
                scores.confusion_section(card),
                scores.curve_section(card),
                notes_section(self.notes),
            ],
        )


def evaluate(
    model: Any,
    data: Data,
    *,
    benign_share: float | None = None,
    **reading: Unpack[ReadKeywords],
) -> Evaluation:
    """Score a model on labelled rows, at its saved thresholds. Needs about 40 bytes of memory a row.

    Rows that the model was fitted on are counted, and scores are also given without them. Precision is
    also given for traffic in which `benign_share` of the flows are benign. `model` may be a fitted classifier
    of your own; see `convert`.
    """
    check_share("--benign-share", benign_share)
    options = ReadOptions(**reading)
    own, notes = model_for(model, data, options)
    found = evaluate_stream(own, stream_for_model(own, data, options), benign_share)
    # Nobody asked a classifier of the user's own for a false-alarm rate.
    card = found.scores if is_ours(model) else replace(found.scores, requested_false_alarms=math.nan)
    return Evaluation(card, (*notes, *found.notes))


def evaluate_stream(model: Model, stream: Iterable[Flows], benign_share: float | None) -> Evaluation:
    monitor = DriftMonitor(model)
    parts, notes, source = [], list[str](), ""
    for chunk in stream:
        flows = chunk.observed()
        rows = model.encode(flows)
        parts.append(judge_rows(model, flows, rows))
        alert, benign = parts[-1]["called"].to_numpy() > 0, flows.is_class(flows.benign)
        notes += flows.notes + monitor.update(rows, alert, flows.tags["time"], benign)
        source = flows.source
    judged = pl.concat(parts)
    labelled = judged.drop_nulls("class")
    if labelled.is_empty():
        raise InputError(
            f"{source} has no labelled rows to score against. Name the label column with --label, or use "
            "'nidsmith detect' for unlabelled flows."
        )
    if labelled.height < judged.height:
        notes.append(f"Left out {judged.height - labelled.height:,} rows that have no label.")
    return Evaluation(score(model, labelled, benign_share), (*notes, *monitor.finish()))
