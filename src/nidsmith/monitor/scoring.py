"""Scoring one input, batch by batch. This is the part of `detect` that a cluster's workers run."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from nidsmith.io.following import follow_flows
from nidsmith.io.load import stream_flows
from nidsmith.io.options import ReadOptions
from nidsmith.io.spread import one_ahead
from nidsmith.model.drift import DriftMonitor
from nidsmith.model.explain import driving_features
from nidsmith.model.model import Model
from nidsmith.monitor.alerts import explanations, scored_rows
from nidsmith.table.flows import Flows

_DRIFT_CHECK_SECONDS = 1.0
# Short flows close first, so the first minutes of any live input look like drift.
_SETTLING_TIME = timedelta(minutes=15)


@dataclass(frozen=True)
class ScoredBatch:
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

    def of_input(self, item: Any) -> Iterator[ScoredBatch]:
        stream = stream_flows(item, self._remembering, self.model.schema, stop=self.stop)
        return self._score(stream if self.stop else one_ahead(stream))

    def of_growing(self, items: list[Any]) -> Iterator[ScoredBatch]:
        return self._score(follow_flows(items, self._remembering, self.model.schema, self.stop or Event()))

    @property
    def _remembering(self) -> ReadOptions:
        return replace(self.options, remembered=self.model.provenance.layout)

    def _score(self, stream: Iterable[Flows]) -> Iterator[ScoredBatch]:
        model, monitor = self.model, DriftMonitor(self.model.baseline, self.model.schema.names)
        if self.stop:
            self._warm_up()
        last, watch = None, _DriftWatch(monitor)
        for flows in stream:
            rows = model.encode(flows)
            verdicts = model.judge(rows)
            monitor.update(rows, verdicts.alert)
            table = scored_rows(model, flows, verdicts)
            if self.explain:
                table = table.with_columns(explanations(model, rows, verdicts))
            notes = flows.notes + (watch.news(flows) if self.stop else ())
            last = flows.source, table.clear()
            yield ScoredBatch(len(flows), table if self.all_rows else table.filter(verdicts.alert), notes)
        if last and not watch.has_told:
            yield ScoredBatch(0, last[1], tuple(f"{last[0]}: {note}" for note in monitor.drift().notes))

    def _warm_up(self) -> None:
        """Load the compiled code now, so that the first alert does not wait for it."""
        rows = np.zeros((2, len(self.model.schema.names)), np.float32)
        self.model.judge(rows)
        for head in range(len(self.model.heads)):
            driving_features(self.model, rows, np.full(len(rows), head))


class _DriftWatch:
    """Tells of drift in live input once, as soon as there is enough traffic to judge by."""

    def __init__(self, monitor: DriftMonitor) -> None:
        self.has_told = False
        self._monitor, self._checked = monitor, time.monotonic()
        self._start: Any = None

    def news(self, flows: Flows) -> tuple[str, ...]:
        latest: Any = flows.tags["time"].max()
        self._start = self._start or latest
        is_early = latest is not None and latest - self._start < _SETTLING_TIME
        if self.has_told or is_early or time.monotonic() - self._checked < _DRIFT_CHECK_SECONDS:
            return ()
        notes, self._checked = self._monitor.drift().notes, time.monotonic()
        self.has_told = bool(notes)
        return notes
