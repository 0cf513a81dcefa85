"""Scored flows as rows for people and programs: flat, in Suricata's EVE shape, and grouped."""

import zlib

import numpy as np
import polars as pl

from nidsmith.io.columns.catalog import any_table, find
from nidsmith.model.explain import driving_features
from nidsmith.model.model import Model, Verdicts
from nidsmith.table.flows import Flows

_NAMES = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "uid", "flow_id", "community_id")
FEATURE_SEPARATOR = ", "
MAX_GROUPS = 100_000
OTHER_HOSTS = "(other hosts)"
_PROTOCOL_NAMES = {"1": "ICMP", "6": "TCP", "17": "UDP", "58": "IPv6-ICMP", "132": "SCTP"}
# Suricata leaves the million ids from here on to local rules.
_FIRST_SIGNATURE = 1_000_000
_GROUP = pl.Schema(
    {"host": pl.String(), "class": pl.String(), "alerts": pl.Int64(), "score": pl.Float64()}
    | dict.fromkeys(("first", "last"), pl.Datetime("us"))
)


def known_endpoints(flows: Flows) -> pl.DataFrame:
    """The time and the endpoints. Addresses and protocols keep the input's spelling, to search it by."""
    ends = flows.endpoints
    found = {name: ends[name] for name in _NAMES if name in ends}
    found |= {name: ends[name].cast(pl.Int64) for name in found if name.endswith("port")}
    written = {
        name: flows.extras.get_column(flows.layout.heading_of(name) or "", default=None) for name in found
    }
    for feature in find(flows.schema.names, any_table().endpoints["protocol"])[:1]:
        written["protocol"] = flows.features[feature]
    for name in found.keys() & {"src_ip", "dst_ip", "protocol"}:
        cells = written[name]
        found[name] = cells if cells is not None and cells.dtype == pl.String else found[name].cast(pl.String)
    return pl.DataFrame(({"time": flows.tags["time"]} if flows.layout.with_role("time") else {}) | found)


def scored_rows(model: Model, flows: Flows, verdicts: Verdicts) -> pl.DataFrame:
    """A row for each flow. `row` counts from this batch's start."""
    own = {
        "row": pl.int_range(len(flows), eager=True),
        "alert": verdicts.alert,
        "class": pl.Series(model.verdict_names).gather(verdicts.labels),
        "score": model.scores(verdicts.margin),
    }
    taken = {*own, *_NAMES, "time", "features"}
    others = [column.heading for column in flows.layout.with_role("identifier") if not column.name]
    passed = {f"input {name}" if name in taken else name: flows.extras[name] for name in others}
    return pl.DataFrame(own | known_endpoints(flows).to_dict() | passed)


def explanations(model: Model, rows: np.ndarray, verdicts: Verdicts) -> pl.Series:
    """For each row with an alert, the names of the features that drove it."""
    alerts = np.flatnonzero(verdicts.alert)
    texts = pl.Series("features", [], pl.String).clear(len(rows))
    if not len(alerts):
        return texts
    names = driving_features(model, rows[alerts], verdicts.head[alerts])
    return texts.scatter(alerts, names.list.join(FEATURE_SEPARATOR))


def to_eve(alerts: pl.DataFrame) -> pl.DataFrame:
    """The same alerts with Suricata's keys. Keys that the input cannot fill are left out."""
    name, protocol = pl.col("class"), pl.col("protocol")
    ids = {text: _FIRST_SIGNATURE + zlib.crc32(text.encode()) % 10**6 for text in alerts["class"].unique()}
    alert = pl.struct(
        action=pl.lit("allowed"),
        gid=1,
        signature_id=name.replace_strict(ids, default=None, return_dtype=pl.Int64),
        rev=1,
        signature="nidsmith " + name,
        category=name,
        severity=2,
    )
    changed = {
        "time": pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.6f+0000").alias("timestamp"),
        "dst_ip": pl.col("dst_ip").alias("dest_ip"),
        "dst_port": pl.col("dst_port").alias("dest_port"),
        "protocol": protocol.str.to_uppercase().replace(_PROTOCOL_NAMES).alias("proto"),
        "alert": alert.alias("alert"),
        "features": pl.col("features").str.split(FEATURE_SEPARATOR),
    }
    # Suricata's own flow ids are numbers, and tools join on them.
    if "flow_id" in alerts and not alerts["flow_id"].cast(pl.Int64, strict=False).has_nulls():
        changed["flow_id"] = pl.col("flow_id").cast(pl.Int64)
    order = ["time", "event_type", *_NAMES, "alert", "class", "score", "features", "row"]
    alerts = alerts.with_columns(event_type=pl.lit("alert"))
    return alerts.select(changed.get(key, pl.col(key)) for key in order if key in alerts)


class Groups:
    """Alerts by source host and class, with the highest score. Past MAX_GROUPS, new hosts are pooled."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str | None, str], list] = {}

    def add(self, alerts: pl.DataFrame) -> pl.DataFrame:
        """Returns the groups that are new, or whose count has gained a digit."""
        if alerts.is_empty():
            return _GROUP.to_frame()
        host = pl.col("src_ip") if "src_ip" in alerts else pl.lit(None, pl.String)
        time = pl.col("time") if "time" in alerts else pl.lit(None, _GROUP["first"])
        batch = alerts.with_columns(host=host, time=time).group_by("host", "class", maintain_order=True)
        summed = batch.agg(pl.len(), pl.max("score"), first=pl.min("time"), last=pl.max("time"))
        grown = {}
        for source, name, count, score, first, last in summed.iter_rows():
            if (source, name) not in self._groups and len(self._groups) >= MAX_GROUPS:
                source = OTHER_HOSTS
            group = self._groups.setdefault((source, name), [source, name, 0, score, first, last])
            if not group[2] or len(str(group[2] + count)) > len(str(group[2])):
                grown[source, name] = group
            times = [time for time in (first, last, *group[4:]) if time]
            group[2:] = (
                group[2] + count,
                max(group[3], score),
                min(times, default=None),
                max(times, default=None),
            )
        return pl.DataFrame(list(grown.values()), _GROUP, orient="row")

    def table(self) -> pl.DataFrame:
        """The largest group first."""
        rows = pl.DataFrame(list(self._groups.values()), _GROUP, orient="row")
        return rows.sort("alerts", "host", "class", descending=[True, False, False])
