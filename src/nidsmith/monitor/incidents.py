"""Alerts that belong together, gathered into incidents that open, grow and close.

Time is the traffic's own: the latest start of a flow so far. So incidents do not depend on how the input was
cut into batches, nor on how fast it is read.
"""

import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from nidsmith.monitor.evidence import INCIDENT, LISTED, SKETCH_SIZE, described
from nidsmith.monitor.severity import IS_BEACON, IS_FLOOD, incident_severity
from nidsmith.table.addresses import address_keys, mixed

_MINUTE = 60 * 10**6
_HOUR = 60 * _MINUTE
# Long enough that what happens every hour stays one incident. Beacons get three times as long.
QUIET = 2 * _HOUR
# For inside hosts, and as many again for all others, who so cannot crowd them out.
MAX_OPEN = 10_000
_RECENT_STARTS = 33
_WAITING_ALERTS = 200_000
_SETS = {"sources": "src_ip", "targets": "dst_ip", "ports": "dst_port"}
# What `Incidents.add` takes of each alert. `clock` is the latest start in the batch up to it.
FACTS = pl.Schema(
    {"row": pl.Int64(), "class": pl.String(), "score": pl.Float64(), "time": pl.Datetime("us")}
    | {"clock": pl.Int64(), "src_ip": pl.String(), "dst_ip": pl.String(), "dst_port": pl.Int32()}
    | dict.fromkeys(("src_inside", "inbound", "probe", "failed"), pl.Boolean())
    | {"sent": pl.Float64(), "received": pl.Float64(), "values": pl.String()}
)


class Incidents:
    """`add` only queues alerts. `news` gathers them, and gives the incidents that have something to tell.

    If `live`, open incidents are told too, and the wall clock fills in while the traffic's stands still.
    """

    def __init__(self, live: bool) -> None:
        self.clock, self._live = -(2**62), live
        self._latest, self._latest_at = self.clock, time.monotonic()
        self._open = _summed(
            _keyed(FACTS.to_frame()).with_columns(session=pl.lit(0, pl.UInt32), in_minute=pl.lit(0, pl.Int64))
        )
        self._waiting: list[pl.DataFrame] = []
        self._waiting_alerts, self._deadline = 0, 2**62
        self.opened = Counter[str]()
        self.journal: list[pl.DataFrame] | None = None

    @property
    def open_count(self) -> int:
        return self._open.height

    @property
    def is_full(self) -> bool:
        return self._waiting_alerts >= _WAITING_ALERTS

    def add(self, alerts: pl.DataFrame, latest: int | None) -> None:
        """A batch's alerts, as FACTS, and the latest start among all its flows, in microseconds."""
        if alerts.height:
            self._waiting.append(
                alerts.with_columns(pl.max_horizontal("clock", pl.lit(self.clock, pl.Int64)))
            )
            self._waiting_alerts += alerts.height
        if latest is not None and latest > self._latest:
            self._latest, self._latest_at = latest, time.monotonic()
            self.clock = max(self.clock, latest)

    def news(self) -> pl.DataFrame:
        """Those that closed. If live, also those that opened, rose, gained a digit or grew after an hour."""
        if self._live:
            self.clock = max(self.clock, self._latest + int((time.monotonic() - self._latest_at) * 1e6))
        if not self._waiting and self.clock <= self._deadline:
            return INCIDENT.to_frame()
        touched = self._gathered()
        is_over = pl.col("deadline") < self.clock
        digits = pl.col("alerts").log10().floor() > pl.col("told").log10().floor()
        is_due = (
            digits
            | (incident_severity() != pl.col("told_severity"))
            | (pl.col("told_at") + _HOUR < self.clock)
        )
        return self._told(touched, is_over, is_due & self._live)

    def last_news(self, close: bool) -> pl.DataFrame:
        """Every count that has not been told. Incidents stay open unless `close`."""
        touched = pl.concat([self._gathered(), self._open])
        self._open = self._open.clear()
        is_over = (pl.col("deadline") < self.clock) | close
        return self._told(touched, is_over, pl.col("alerts") > pl.col("told"))

    def still_open(self) -> pl.DataFrame:
        return described(self._open.with_columns(status=pl.lit("open")))

    def saved(self) -> pl.DataFrame:
        return self._open.with_columns(closed=False)

    def restore(self, frames: Iterable[pl.DataFrame], clock: int) -> None:
        """From what `saved` gave, and the `journal` since."""
        rows = pl.concat([self.saved(), *frames]).unique("key", keep="last", maintain_order=True)
        self._open = rows.filter(~pl.col("closed")).drop("closed").rechunk()
        self.clock = self._latest = clock
        self._deadline = -(2**62)

    def _gathered(self) -> pl.DataFrame:
        """Takes from the open incidents those that waiting alerts touch, or that have run out."""
        alerts = self._capped(_keyed(pl.concat([FACTS.to_frame(), *self._waiting])))
        self._waiting, self._waiting_alerts = [], 0
        is_touched = pl.col("key").is_in(alerts["key"].unique().implode()) | (pl.col("deadline") < self.clock)
        earlier, self._open = self._open.filter(is_touched), self._open.filter(~is_touched)
        deadlines = earlier.select("key", earlier="deadline", its_minute="minute", carried="in_minute")
        before = (
            pl.when(pl.col("key") == pl.col("key").shift())
            .then(pl.col("deadline").shift())
            .otherwise("earlier")
        )
        alerts = alerts.join(deadlines, "key", "left").sort("key", "row")
        session = (pl.col("clock") > before).fill_null(False).cum_sum().over("key")
        carried = pl.when(pl.col("minute") == pl.col("its_minute")).then("carried").otherwise(0)
        # Where files are out of order the clock stands still, and all would seem to come in one minute.
        is_fresh = (pl.col("clock") - pl.col("time").dt.epoch("us") < 10 * _MINUTE).fill_null(True)
        in_minute = is_fresh.cast(pl.Int64).sum().over("key", "minute") + carried
        both = pl.concat([earlier, _summed(alerts.with_columns(session=session, in_minute=in_minute))])
        return (_merged(both) if earlier.height else both).sort("row")

    def _capped(self, alerts: pl.DataFrame) -> pl.DataFrame:
        """Past MAX_OPEN, new incidents of a class are pooled."""
        if self._open.height + alerts.height <= MAX_OPEN:
            return alerts
        keys = pl.concat([self._open.select("key", "src_inside"), alerts.select("key", "src_inside")])
        ranked = keys.unique("key", keep="first", maintain_order=True).with_row_index()
        is_kept = (pl.int_range(pl.len()).over("src_inside") < MAX_OPEN) | (
            pl.col("index") < self._open.height
        )
        kept = pl.col("key").is_in(ranked.filter(is_kept)["key"].implode())
        pool = pl.concat_str(pl.lit("pool"), "class", "src_inside", "probe", separator="|")
        return alerts.with_columns(pl.when(kept).then("key").otherwise(pool))

    def _told(self, touched: pl.DataFrame, is_over: pl.Expr, is_due: pl.Expr) -> pl.DataFrame:
        status = pl.when(is_over).then(pl.lit("closed")).when(pl.col("told") == 0).then(pl.lit("open"))
        touched = touched.with_columns(
            closed=is_over, due=is_over | is_due, status=status.otherwise(pl.lit("update"))
        )
        news = described(due := touched.filter("due"))
        self.opened.update(news["severity"].filter(due["told"] == 0))
        touched = touched.with_columns(
            session=pl.lit(0, pl.UInt32),
            told=pl.when("due").then("alerts").otherwise("told"),
            told_severity=pl.when("due").then(incident_severity()).otherwise("told_severity"),
            told_at=pl.when("due").then(pl.lit(self.clock, pl.Int64)).otherwise("told_at"),
        ).drop("due", "status")
        if self.journal is not None and touched.height:
            self.journal.append(touched)
        self._open = pl.concat([self._open, touched.filter(~pl.col("closed")).drop("closed")], rechunk=True)
        self._deadline = self._open.select(pl.min("deadline").fill_null(2**62)).item()
        return news


def _keyed(alerts: pl.DataFrame) -> pl.DataFrame:
    """With the `key` that an incident's alerts share, and the `deadline` for the next of them."""
    name, day = pl.col("class"), pl.col("time").dt.epoch("us") // (24 * _HOUR)
    source, target = (pl.col(side).fill_null("") for side in ("src_ip", "dst_ip"))
    # An attack from outside is known by its victim, since its sources come and go.
    by_target = pl.col("inbound") | (IS_FLOOD & ~pl.col("src_inside"))
    key = (
        pl.when("probe")
        .then(pl.format("probes||{}|{}", target, day.fill_null(0)))
        .when(by_target)
        .then(pl.format("{}||{}", name, target))
        .when(IS_BEACON)
        .then(pl.format("{}|{}|{}", name, source, target))
        .otherwise(pl.format("{}|{}|", name, source))
    )
    end_of_day = pl.when("probe").then((day + 1) * 24 * _HOUR)
    ports = mixed(alerts["dst_port"].fill_null(-1).cast(pl.Int64).to_numpy().view(np.uint64) + np.uint64(2))
    keys = {
        "sources": address_keys(alerts["src_ip"]),
        "targets": address_keys(alerts["dst_ip"]),
        "ports": ports,
    }
    return alerts.with_columns(
        *(pl.Series(f"{name}_sketch", values.astype(np.uint32)) for name, values in keys.items()),
        key=key,
        minute=pl.col("clock") // _MINUTE,
        deadline=pl.max_horizontal("clock", end_of_day)
        + pl.when(IS_BEACON & ~pl.col("probe")).then(3 * QUIET).otherwise(QUIET),
    )


def _summed(alerts: pl.DataFrame) -> pl.DataFrame:
    """A row for each key and session. A sketch holds the lowest hashes of a set, which tell its size."""
    return alerts.group_by("key", "session").agg(
        *_common(),
        *(pl.col(own).unique(maintain_order=True).head(LISTED).alias(name) for name, own in _SETS.items()),
        *(pl.col(f"{name}_sketch").unique().sort().head(SKETCH_SIZE) for name in _SETS),
        starts=pl.col("time").drop_nulls().sort().tail(_RECENT_STARTS),
        opened=pl.first("time"),
        alerts=pl.len().cast(pl.Int64),
        first=pl.min("time"),
        last=pl.max("time"),
        failed=pl.col("failed").cast(pl.Int64).sum(),
        smallest=(pl.col("sent") + pl.col("received")).min(),
        largest=(pl.col("sent") + pl.col("received")).max(),
        peak=pl.max("in_minute"),
        told=pl.lit(0, pl.Int64),
        told_severity=pl.lit(""),
        told_at=pl.first("clock"),
    )


def _merged(parts: pl.DataFrame) -> pl.DataFrame:
    def joined(name: str) -> pl.Expr:
        return pl.col(name).explode(empty_as_null=False)

    return parts.group_by("key", "session").agg(
        *_common(),
        *(joined(name).unique(maintain_order=True).head(LISTED) for name in _SETS),
        *(joined(f"{name}_sketch").unique().sort().head(SKETCH_SIZE) for name in _SETS),
        joined("starts").sort().tail(_RECENT_STARTS),
        pl.first("opened"),
        pl.sum("alerts"),
        pl.min("first"),
        pl.max("last"),
        pl.sum("failed"),
        pl.min("smallest"),
        pl.max("largest"),
        pl.max("peak"),
        pl.first("told", "told_severity", "told_at"),
    )


def _common() -> list[pl.Expr]:
    """What adds up in the same way over alerts and over parts of an incident."""
    return [
        pl.first("row", "src_inside", "inbound", "probe"),
        pl.col("class", "values").get(pl.col("score").arg_max()),
        pl.max("score", "deadline"),
        pl.last("minute", "in_minute"),
        pl.sum("sent", "received"),
    ]
