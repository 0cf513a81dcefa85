"""Scoring flows, batch by batch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.features.connection import ANSWERED, has_view, view_features
from nidsmith.features.context import Context
from nidsmith.features.derived import has_context, measured_part
from nidsmith.features.events import EVENT
from nidsmith.features.home import Home
from nidsmith.features.memory import Memory
from nidsmith.io.load import Reader
from nidsmith.io.options import ReadOptions
from nidsmith.io.spread import for_each_file, one_ahead
from nidsmith.model.explain import driving_features
from nidsmith.model.model import Model, Verdicts
from nidsmith.monitor.alerts import explanations, scored_rows
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.monitor.drift import DriftMonitor
from nidsmith.monitor.incidents import FACTS
from nidsmith.monitor.mistakes import mistakes_in
from nidsmith.monitor.rules import comparable
from nidsmith.monitor.severity import IS_PROBE, alert_severity
from nidsmith.phrases import listing
from nidsmith.schema.schema import CONNECTION_METER, Schema
from nidsmith.table.endpoints import WITH_PORTS
from nidsmith.table.flows import Flows

# All their flows come back, not only the alerts.
_WHOLE_FILES_IN_FLIGHT = 4


@dataclass(frozen=True)
class Wanted:
    """What a batch is to give. Each costs time, and `explanations` several times as much as the scoring."""

    alerts: bool = False
    all_rows: bool = False
    explanations: bool = False
    incidents: bool = False
    mistakes: bool = False


@dataclass(frozen=True)
class ScoredBatch:
    """`table` has the wanted rows out of `flows`. Rows count from the batch's start.

    `alerts` has their class, score, time and source, and for incidents all FACTS. Times are those of all
    the flows, in microseconds.
    """

    flows: int = 0
    table: pl.DataFrame | None = None
    alerts: pl.DataFrame = field(default_factory=FACTS.to_frame)
    mistakes: pl.DataFrame | None = None
    drift: float | None = None
    notes: tuple[str, ...] = ()
    silenced: int = 0
    unjudged: int = 0
    first_start: int | None = None
    last_start: int | None = None
    last_end: int | None = None
    skipped: Counter[str] = field(default_factory=Counter)


@dataclass
class Scoring:
    """One model on one stream."""

    model: Model
    wanted: Wanted
    options: ReadOptions = field(default_factory=ReadOptions)
    home: Sequence[str] = ()
    allowlist: Allowlist | None = None

    def __post_init__(self) -> None:
        self.context = Context() if has_context(self.model.schema) else None
        self._home = Home(tuple(self.home), self.model.provenance.home)
        self._drift = DriftMonitor(self.model)

    @property
    def reading(self) -> tuple[ReadOptions, Schema]:
        """How to read flows for `score`."""
        remembering = replace(self.options, remembered=self.model.provenance.layout)
        return remembering, measured_part(self.model.schema)

    def of_files(self, items: Sequence[Any], scheduler: str | None) -> Iterator[ScoredBatch]:
        """The context has to see all flows in order, so with one a cluster's workers only read."""
        if self.context is None:
            # Evidence, severity and rules read columns that the model may not.
            options = replace(self.options, needed=None if self._wants_facts else self.model.features_read)
            return for_each_file(replace(self, options=options)._read_and_score, items, scheduler)
        return self.of_flows(
            for_each_file(partial(_read, *self.reading), items, scheduler, _WHOLE_FILES_IN_FLIGHT)
        )

    def of_flows(self, stream: Iterable[Flows | ScoredBatch]) -> Iterator[ScoredBatch]:
        for part in stream:
            yield self.score(part) if isinstance(part, Flows) else part
        yield ScoredBatch(drift=self._drift.level, notes=self.last_notes())

    def last_notes(self) -> tuple[str, ...]:
        return self._drift.finish()

    def with_model(self, model: Model) -> Scoring:
        """For the rest of the same stream, which is being read for the present model."""
        changed = replace(self, model=model)
        was, now = (scoring.reading[1] for scoring in (self, changed))
        if was.meter != now.meter or not (now.meter == CONNECTION_METER or set(now.names) <= set(was.names)):
            raise InputError("The new model reads other columns, so it takes a restart.")
        changed.context = changed.context and (self.context or changed.context)
        if model.provenance == self.model.provenance:
            changed._drift = self._drift
        return changed

    def score(self, flows: Flows) -> ScoredBatch:
        model, wanted = self.model, self.wanted
        prepared = model.prepare(flows, self.context)
        rows = model.encode(prepared)
        verdicts = model.judge(rows, alerts_only=not (wanted.all_rows or wanted.mistakes))
        notes = prepared.notes + self._drift.update(rows, verdicts.alert, flows.tags["time"])
        alerting = flows.take(verdicts.alert)
        alerts = self._with_facts(alerting, self._verdicts(verdicts, np.flatnonzero(verdicts.alert)))
        silenced = alerts["row"].clear()
        if self.allowlist and alerts.height and (mask := self.allowlist.silences(alerts)).any():
            silenced, alerts = alerts["row"].filter(mask), alerts.filter(~mask)
            alerting = alerting.take(~mask.to_numpy())
        places, table, mistakes = alerts["row"].to_numpy(), None, None
        if wanted.all_rows or wanted.mistakes:
            is_silenced = pl.col("row").is_in(silenced.implode())
            judged = self._verdicts(verdicts, np.arange(len(flows)))
            judged = judged.with_columns(pl.col("alert") & ~is_silenced)
            mistakes = mistakes_in(flows, judged) if wanted.mistakes else None
        if wanted.all_rows:
            table = scored_rows(flows, judged)
            table = table.with_columns(silenced=is_silenced) if self.allowlist else table
        elif wanted.alerts:
            table = scored_rows(alerting, alerts.select("row", "alert", "class", "score"))
        if table is not None and wanted.explanations:
            levels = alerts.select(alert_severity()).to_series()
            for added in (levels, explanations(model, rows[places], verdicts.head[places])):
                spread = added.clear(len(table)).scatter(places, added) if wanted.all_rows else added
                table = table.with_columns(spread)
        starts = flows.tags["time"].to_physical()
        ends = flows.endpoints.get_column("end", default=flows.tags["time"]).to_physical()
        alerts = alerts.with_columns(time=alerting.tags["time"], src_ip=_address(alerting, "src_ip"))
        if wanted.incidents:
            alerts = alerts.with_columns(
                dst_ip=_address(alerting, "dst_ip"),
                dst_port=pl.when(pl.col("protocol").is_in(WITH_PORTS).fill_null(True)).then("dst_port"),
                clock=starts.cum_max().forward_fill().gather(places),
                values=self._strongest_values(alerts, prepared, rows, verdicts),
            ).select(FACTS.names())
        times: Any = {"first_start": starts.min(), "last_start": starts.max(), "last_end": ends.max()}
        counts: Any = {"silenced": len(silenced), "unjudged": int(model.unjudged(rows).sum())}
        drift = self._drift.level
        return ScoredBatch(len(flows), table, alerts, mistakes, drift, notes, **counts, **times)

    @property
    def _wants_facts(self) -> bool:
        return bool(self.allowlist or self.wanted.explanations or self.wanted.incidents)

    def _read_and_score(self, items: Sequence[Any]) -> Iterator[ScoredBatch]:
        return replace(self).of_flows(_read(*self.reading, items))

    def warm_up(self) -> None:
        """Load the compiled code now, so that the first alert does not wait for it."""
        rows = np.zeros((2, len(self.model.schema.names)), np.float32)
        self.model.judge(rows)
        if self.context:
            events = np.zeros(0, EVENT)
            (self.model.memory or Memory.empty()).recall(events, self.context.update(events))
        for head in range(len(self.model.heads)):
            driving_features(self.model, rows, np.full(len(rows), head))

    def _verdicts(self, verdicts: Verdicts, places: np.ndarray) -> pl.DataFrame:
        margins = verdicts.margin[places]
        names = pl.Series(self.model.verdict_names).gather(verdicts.labels[places])
        return pl.DataFrame(
            {"row": places, "alert": margins > 0, "class": names, "score": self.model.scores(margins)}
        )

    def _with_facts(self, alerting: Flows, alerts: pl.DataFrame) -> pl.DataFrame:
        """With what rules and severity go by, if either is needed. Addresses are then numbers."""
        if not self._wants_facts:
            return alerts
        amounts = {name: pl.lit(None, FACTS[name]) for name in ("sent", "received", "failed")}
        if alerts.height and has_view(alerting.schema):
            view = view_features(alerting)
            amounts = {
                "sent": pl.lit(view["conn_sent_bytes"].cast(pl.Float64)),
                "received": pl.lit(view["conn_reply_bytes"].cast(pl.Float64)),
                "failed": pl.lit(view["conn_outcome"] != ANSWERED),
            }
        sides = self._home.with_sides(comparable(alerting))
        return alerts.hstack(sides).with_columns(**amounts).with_columns(probe=IS_PROBE)

    def _strongest_values(
        self, alerts: pl.DataFrame, flows: Flows, rows: np.ndarray, verdicts: Verdicts
    ) -> pl.Series:
        """Where there are no addresses: the features behind each class's highest score, with values."""
        values = pl.Series("values", [], pl.String).clear(alerts.height)
        if "src_ip" in flows.endpoints or not alerts.height:
            return values
        best = (
            alerts.with_row_index()
            .group_by("class")
            .agg(pl.col("index", "row").get(pl.col("score").arg_max()))
        )
        places = best["row"].to_numpy()
        names = driving_features(self.model, rows[places], verdicts.head[places])
        cells = flows.features[places].rows(named=True)
        texts = [
            listing(f"{name} = {_shown(row[name])}" for name in own)
            for row, own in zip(cells, names, strict=True)
        ]
        return values.scatter(best["index"], texts)


def _read(options: ReadOptions, like: Schema, items: Sequence[Any]) -> Iterator[Flows | ScoredBatch]:
    reader = Reader(options, like)
    yield from one_ahead(reader.read(items))
    yield ScoredBatch(skipped=reader.tally.left_out_rows)


def _address(flows: Flows, name: str) -> pl.Series | pl.Expr:
    return flows.endpoints.get_column(name, default=pl.lit(None, pl.String))


def _shown(value: object) -> str:
    return f"{value:,.6g}" if isinstance(value, float) else "nothing" if value is None else str(value)
