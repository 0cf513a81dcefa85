"""What a run has seen so far, in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from nidsmith.model.model import Model
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.monitor.evidence import INCIDENT, most_urgent_first
from nidsmith.monitor.incidents import Incidents
from nidsmith.monitor.mistakes import EXAMPLES, summed
from nidsmith.monitor.scoring import ScoredBatch, Scoring, Wanted
from nidsmith.monitor.severity import SEVERITIES
from nidsmith.progress import task
from nidsmith.table.flows import Flows

LISTED = 20
MAX_NOTES = 100
MAX_HOSTS = 100_000
_WAITING_BATCHES = 256
_WAITING_ALERTS = 500_000
_HOUR = 3600 * 10**6
_HOSTS = pl.Schema({name: INCIDENT[name] for name in ("host", "class", "alerts", "score", "first", "last")})


@dataclass(frozen=True)
class Overview:
    """Incidents are counted on the day (UTC) that they began. `hours` is the time that the flows span.

    `timeline` has the alerts of each class by the hour. The examples are empty for flows without labels.
    """

    incidents: int
    by_severity: dict[str, int]
    by_day: dict[str, dict[str, int]]
    hours: float | None
    most_urgent: list[dict[str, Any]]
    by_host: list[dict[str, Any]]
    timeline: dict[str, dict[str, int]]
    false_alarms: list[dict[str, Any]]
    misses: list[dict[str, Any]]


class Totals:
    def __init__(self, incidents: Incidents | None, on_note: Callable[[str], None] | None = None) -> None:
        self.incidents, self.next_row, self.flows, self.silenced, self.drift = incidents, 0, 0, 0, 0.0
        self.by_class, self.notes = Counter[str](), dict[str, None]()
        self.skipped, self._unjudged = Counter[str](), 0
        self.last_end: int | None = None
        self._on_note, self._last_note = on_note, ""
        self._hosts, self._urgent = _HOSTS.to_frame(), INCIDENT.to_frame()
        self._waiting: list[pl.DataFrame] = []
        self._waiting_alerts = 0
        self._mistakes: pl.DataFrame | None = None
        self._days, self._hours = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        self._span: list[int] = []

    def add(self, batch: ScoredBatch) -> pl.DataFrame | None:
        """Returns the batch's table, with its rows numbered from the start of the input."""

        def numbered(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(rows["row"] + self.next_row)

        if batch.alerts.height:
            self.by_class.update(dict(batch.alerts["class"].value_counts().iter_rows()))
            self._waiting.append(batch.alerts.select("src_ip", "class", "score", "time"))
            self._waiting_alerts += batch.alerts.height
        if len(self._waiting) >= _WAITING_BATCHES or self._waiting_alerts >= _WAITING_ALERTS:
            self._sum_up()
        if self.incidents:
            self.incidents.add(numbered(batch.alerts), batch.last_start)
        if batch.mistakes is not None:
            earlier = [] if self._mistakes is None else [self._mistakes]
            self._mistakes = summed(pl.concat([*earlier, numbered(batch.mistakes)]))
        table = None if batch.table is None else numbered(batch.table)
        if times := [*self._span, *filter(None, [batch.first_start, batch.last_start])]:
            self._span = [min(times), max(times)]
        self.next_row, self.flows = self.next_row + batch.flows, self.flows + batch.flows
        self.silenced += batch.silenced
        self._unjudged += batch.unjudged
        self.drift = self.drift if batch.drift is None else batch.drift
        self.skipped += batch.skipped
        self.last_end = batch.last_end or self.last_end
        for note in batch.notes:
            self.note(note)
        return table

    def rows_of(self, batches: Iterable[ScoredBatch], group: bool) -> Iterator[pl.DataFrame]:
        """For input that ends: each batch's table or, with `group`, all incidents, the most urgent first."""
        closed = []
        with task("Scoring flows") as advance:
            for batch in batches:
                if (table := self.add(batch)) is not None:
                    yield table
                if self.incidents and self.incidents.is_full:
                    news = self.count(self.incidents.news())
                    closed += [news] * group
                advance(batch.flows)
        closed.append(self.close_incidents())
        if group:
            yield most_urgent_first(pl.concat(closed))

    def close_incidents(self) -> pl.DataFrame:
        return self.count(self.incidents.last_news(close=True)) if self.incidents else INCIDENT.to_frame()

    def all_notes(self) -> tuple[str, ...]:
        unjudged = (
            f"Flows of zero duration were not judged ({self._unjudged:,}): the model was trained on none. "
            "Train on traffic that has them, or add --network."
        )
        return (*self.notes, *[unjudged] * bool(self._unjudged))

    def note(self, note: str) -> None:
        """Told and kept once."""
        if note not in self.notes:
            self.tell(note)
        if len(self.notes) < MAX_NOTES:
            self.notes[note] = None

    def tell(self, news: str) -> None:
        """Of the moment, so not kept."""
        if self._on_note and news != self._last_note:
            self._on_note(news)
        self._last_note = news

    def count(self, news: pl.DataFrame, is_last: bool = False) -> pl.DataFrame:
        """Takes note of the incidents that have closed, or of all, and passes them on."""
        if news.height and (final := news if is_last else news.filter(status="closed")).height:
            days = final.group_by(pl.col("first").dt.to_string("%F").fill_null(""), "severity").len()
            self._days.update({(day, severity): count for day, severity, count in days.iter_rows()})
            self._urgent = most_urgent_first(pl.concat([self._urgent, final])).head(LISTED)
        return news

    def by_host(self) -> list[dict[str, Any]]:
        self._sum_up()
        return _plain(
            self._hosts.sort("alerts", "host", "class", descending=[True, False, False]).head(LISTED)
        )

    def overview(self) -> Overview:
        by_host, days = self.by_host(), sorted({day for day, _ in self._days})
        by_day = {day: {severity: self._days[day, severity] for severity in SEVERITIES} for day in days}
        timeline: dict[str, dict[str, int]] = {}
        for (name, hour), count in sorted(self._hours.items()):
            timeline.setdefault(name, {})[hour] = count
        mistakes = self._mistakes
        examples = [
            [] if mistakes is None else _plain(mistakes.filter(alert=alert).drop("alert").head(EXAMPLES))
            for alert in (True, False)
        ]
        return Overview(
            self._days.total(),
            {severity: sum(counts[severity] for counts in by_day.values()) for severity in SEVERITIES},
            {day: counts for day, counts in by_day.items() if day},
            (self._span[1] - self._span[0]) / _HOUR if self._span else None,
            _plain(self._urgent),
            by_host,
            timeline,
            *examples,
        )

    def _sum_up(self) -> None:
        if not self._waiting:
            return
        alerts, self._waiting, self._waiting_alerts = pl.concat(self._waiting), [], 0
        if self.incidents:
            hours = alerts.drop_nulls("time").group_by("class", pl.col("time").dt.truncate("1h")).len()
            texts = hours.with_columns(pl.col("time").dt.to_string("%FT%TZ"))
            self._hours.update({(name, hour): count for name, hour, count in texts.iter_rows()})
        single = alerts.drop_nulls("src_ip").select(
            host="src_ip",
            **{"class": "class"},
            alerts=pl.lit(1, pl.Int64),
            score="score",
            first="time",
            last="time",
        )
        hosts = pl.concat([self._hosts, single]).group_by("host", "class")
        summed = hosts.agg(pl.sum("alerts"), pl.max("score"), pl.min("first"), pl.max("last"))
        self._hosts = summed.top_k(MAX_HOSTS, by="alerts") if summed.height > MAX_HOSTS else summed


def _plain(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return rows.with_columns(pl.col(pl.Datetime).dt.to_string("%FT%TZ")).to_dicts()


def overview_of(model: Model, flows: Flows, allowlist: Allowlist | None) -> Overview:
    """What `detect` would make of these labelled flows."""
    totals = Totals(Incidents(live=False))
    totals.add(Scoring(model, Wanted(incidents=True, mistakes=True), allowlist=allowlist).score(flows))
    totals.close_incidents()
    return totals.overview()
