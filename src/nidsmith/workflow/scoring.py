"""Scoring one input, batch by batch. This is the part of `detect` that a cluster's workers run."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from nidsmith.detectors.drift import DriftMonitor
from nidsmith.detectors.explain import driving_features
from nidsmith.detectors.model import Model
from nidsmith.read.options import ReadOptions
from nidsmith.table.flows import Flows
from nidsmith.workflow.alerts import explanations, scored_rows
from nidsmith.workflow.inputs import follow_input, stream_input
from nidsmith.workflow.spread import one_ahead

_DRIFT_CHECK_SECONDS = 1.0


@dataclass(frozen=True)
class Scored:
    """`table` has the wanted rows out of a batch of `flows`."""

    flows: int
    table: pl.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scoring:
    """With `stop`, pipes are read live. `explain` adds the features that drove each alert."""

    model: Model
    options: ReadOptions
    all_rows: bool
    explain: bool
    stop: Event | None = None

    def of_input(self, item: Any) -> Iterator[Scored]:
        stream = stream_input(item, self._remembering, self.model.schema, stop=self.stop)
        return self._score(stream if self.stop else one_ahead(stream))

    def of_growing(self, items: list[Any]) -> Iterator[Scored]:
        return self._score(follow_input(items, self._remembering, self.model.schema, self.stop or Event()))

    @property
    def _remembering(self) -> ReadOptions:
        return replace(self.options, remembered=self.model.provenance.layout)

    def _score(self, stream: Iterable[Flows]) -> Iterator[Scored]:
        model, monitor = self.model, DriftMonitor(self.model.baseline, self.model.schema.names)
        if self.stop:
            self._warm_up()
        last, told, checked = None, False, time.monotonic()
        for flows in stream:
            rows = model.encode(flows)
            verdicts = model.judge(rows)
            monitor.update(rows, verdicts.alert)
            table = scored_rows(model, flows, verdicts)
            if self.explain:
                table = table.with_columns(explanations(model, rows, verdicts))
            drift: tuple[str, ...] = ()
            if self.stop and not told and time.monotonic() - checked > _DRIFT_CHECK_SECONDS:
                drift, checked = monitor.drift().notes, time.monotonic()
                told = bool(drift)
            last = flows.source, table.clear()
            yield Scored(
                len(flows), table if self.all_rows else table.filter(verdicts.alert), flows.notes + drift
            )
        if last and not told:
            yield Scored(0, last[1], tuple(f"{last[0]}: {note}" for note in monitor.drift().notes))

    def _warm_up(self) -> None:
        """Load the compiled code now, so that the first alert does not wait for it."""
        rows = np.zeros((2, len(self.model.schema.names)), np.float32)
        self.model.judge(rows)
        for head in range(len(self.model.heads)):
            driving_features(self.model, rows, np.full(len(rows), head))
