"""Alerts and incidents as JSON Lines for other tools: Suricata's EVE, or Elastic Common Schema."""

import hashlib
import zlib
from datetime import UTC, datetime

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.following.output import Encoder
from nidsmith.monitor.alerts import FEATURE_SEPARATOR
from nidsmith.monitor.severity import SEVERITIES
from nidsmith.table.addresses import address_numbers, canonical
from nidsmith.table.endpoints import PROTOCOLS

_PROTOCOL_NAMES = {1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "IPv6-ICMP", 132: "SCTP"}
# Suricata leaves the million ids from here on to local rules.
_FIRST_SIGNATURE = 1_000_000
_ECS_VERSION = "8.11.0"
# The risk scores that Elastic's rules give these severities.
_ECS_SEVERITIES = dict(zip(SEVERITIES, (73, 47, 21), strict=True))
_COLUMNS = pl.Schema(
    dict.fromkeys(("time", "first", "last"), pl.Datetime("us"))
    | dict.fromkeys(("src_port", "dst_port", "row", "alerts"), pl.Int64())
    | dict.fromkeys(
        ("src_ip", "dst_ip", "protocol", "uid", "flow_id", "community_id", "features"), pl.String()
    )
    | dict.fromkeys(("host", "id", "status", "kind", "targets", "evidence", "rule"), pl.String())
)


def encoder(name: str) -> Encoder:
    """From flat alerts or incidents to lines. Keys that a row cannot fill are left out."""
    if name not in _SHAPES:
        raise InputError(f"--format {name!r} is unknown. Choose eve or ecs.")
    return lambda rows: _lines(_completed(rows).select(**_SHAPES[name](rows))) if rows.height else b""


def _lines(events: pl.DataFrame) -> bytes:
    """Without nulls and empty objects. No pattern can match inside a string, whose quotes are escaped."""
    text = pl.struct(pl.all()).struct.json_encode().str.replace_all(r',"\w+":null', "")
    text = text.str.replace_all(r'\{"\w+":null,?', "{").str.replace_all(r',"\w+":\{\}', "")
    lines: str = events.select(text.str.join("\n") + "\n").item()
    return lines.encode()


def _completed(rows: pl.DataFrame) -> pl.DataFrame:
    """With the columns of both alerts and incidents. An incident's sole host or target is an address."""
    ends = {"src_ip": "host", "dst_ip": "targets"} if "row" not in rows else {}
    rows = rows.with_columns(_address(rows[own]).alias(name) for name, own in ends.items())
    rows = rows.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in _COLUMNS.items() if name not in rows
    )
    protocol, now = pl.col("protocol").str.to_lowercase(), datetime.now(UTC).replace(tzinfo=None)
    return rows.with_columns(
        time=pl.coalesce("time", "last", now),
        number=pl.coalesce(
            protocol.replace_strict(PROTOCOLS, default=None), protocol.cast(pl.Int64, strict=False)
        ),
        features=pl.col("features").str.split(FEATURE_SEPARATOR),
    )


def _address(texts: pl.Series) -> pl.Series:
    """Null for other text, which a field typed as an address would refuse."""
    spelt = canonical(texts)
    return pl.select(pl.when(address_numbers(spelt).is_not_null()).then(spelt)).to_series()


def _eve(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    def zoned(name: str) -> pl.Expr:
        return pl.col(name).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f+0000")

    name, number = pl.col("class"), pl.col("flow_id").cast(pl.Int64, strict=False)
    alert = pl.struct(
        action=pl.lit("allowed"),
        gid=1,
        signature_id=_signature(rows),
        rev=1,
        signature="nidsmith " + pl.coalesce("kind", name),
        category=name,
        severity=pl.col("severity").replace_strict(SEVERITIES, (1, 2, 3)),
    )
    keys = {"timestamp": zoned("time"), "event_type": pl.lit("alert"), "src_ip": pl.col("src_ip")}
    if "row" not in rows:
        own = {key: zoned(key) if key in ("first", "last") else pl.col(key) for key in rows.columns}
        return keys | {"dest_ip": pl.col("dst_ip"), "alert": alert} | own
    keys |= {"src_port": pl.col("src_port"), "dest_ip": pl.col("dst_ip"), "dest_port": pl.col("dst_port")}
    keys |= {"proto": _protocol(), "uid": pl.col("uid")}
    if "flow_id" in rows:
        keys |= {
            "flow_id": pl.coalesce(number, _numbered(rows)),
            "flow_name": pl.when(number.is_null()).then("flow_id"),
        }
    keys |= {"community_id": pl.col("community_id"), "alert": alert}
    return keys | {key: pl.col(key) for key in ("class", "score", "features", "row")}


def _ecs(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    def zoned(column: pl.Expr) -> pl.Expr:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")

    def end(side: str) -> pl.Expr:
        address = pl.col(f"{side}_ip").map_batches(_address, pl.String)
        return pl.struct(address=f"{side}_ip", ip=address, port=f"{side}_port")

    event = pl.struct(
        kind=pl.lit("alert"),
        category=pl.lit(["intrusion_detection", "network"]),
        type=pl.lit(["info"]),
        module=pl.lit("nidsmith"),
        dataset=pl.lit("nidsmith.incident" if "row" not in rows else "nidsmith.alert"),
        id=pl.coalesce("id", "uid", "flow_id"),
        severity=pl.col("severity").replace_strict(_ECS_SEVERITIES),
        risk_score=pl.col("score") * 100,
        reason="evidence",
        start=zoned(pl.col("first")),
        end=zoned(pl.col("last")),
    )
    own = (
        "class",
        "score",
        "severity",
        "features",
        "row",
        "host",
        "alerts",
        "status",
        "kind",
        "targets",
        "rule",
    )
    return {
        "@timestamp": zoned(pl.col("time")),
        "ecs": pl.struct(version=pl.lit(_ECS_VERSION)),
        "message": pl.concat_str(pl.coalesce("kind", "class"), "evidence", separator=": ", ignore_nulls=True),
        "event": event,
        "source": end("src"),
        "destination": end("dst"),
        "network": pl.struct(
            "community_id",
            transport=_protocol().str.to_lowercase(),
            iana_number=pl.col("number").cast(pl.String),
        ),
        "rule": pl.struct(
            id=_signature(rows).cast(pl.String), name="nidsmith " + pl.col("class"), category="class"
        ),
        "observer": pl.struct(product=pl.lit("nidsmith"), type=pl.lit("ids")),
        "nidsmith": pl.struct(own),
    }


def _protocol() -> pl.Expr:
    named = pl.col("number").replace_strict(_PROTOCOL_NAMES, default=None)
    return pl.coalesce(named, pl.col("protocol").str.to_uppercase())


def _signature(rows: pl.DataFrame) -> pl.Expr:
    ids = {name: _FIRST_SIGNATURE + zlib.crc32(name.encode()) % 10**6 for name in rows["class"].unique()}
    return pl.col("class").replace_strict(ids, return_dtype=pl.Int64)


def _numbered(rows: pl.DataFrame) -> pl.Series:
    """A number for a flow that its meter names by text. Like Suricata's, it fits JavaScript's."""
    times = ["time"] if "time" in rows else []
    names = rows.select(pl.concat_str("flow_id", *times).cast(pl.Binary)).to_series()
    numbers = [name and int.from_bytes(hashlib.sha256(name).digest()[:6]) for name in names]
    return pl.Series(numbers, dtype=pl.Int64)


_SHAPES = {"eve": _eve, "ecs": _ecs}
