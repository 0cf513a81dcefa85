"""The connection view: what any meter says of a flow, in the same terms."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from nidsmith.errors import InputError
from nidsmith.records import read_settings
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.schema import CONNECTION_METER, Schema
from nidsmith.table.endpoints import PROTOCOLS, WITH_PORTS
from nidsmith.table.flows import Flows

VIEW = builtin_schema(CONNECTION_METER)
ANSWERED, REFUSED, UNANSWERED = 0, 1, 2
TCP, UDP = PROTOCOLS["tcp"], PROTOCOLS["udp"]
# IPv4 with TCP and its timestamps, or with UDP or ICMP.
_TCP_HEADERS, _OTHER_HEADERS = 52, 28


def has_view(schema: Schema) -> bool:
    """Whether flows of this schema can be seen as connections."""
    mapping = _mappings().get(schema.meter)
    is_mapped = mapping is not None and set(mapping["needs"]) <= set(schema.names)
    return is_mapped or set(VIEW.names) <= set(schema.names)


def connection_view(flows: Flows) -> Flows:
    """The same rows with the features of `VIEW`. It takes neither addresses nor times."""
    return replace(flows, schema=VIEW, features=view_features(flows))


def view_features(flows: Flows) -> pl.DataFrame:
    """Float32 columns without gaps, but for a port or protocol that the table lacks."""
    if set(VIEW.names) <= set(flows.schema.names):
        return flows.features.select(VIEW.names)
    _require_view(flows)
    columns, steps = _plan(flows.schema.meter)
    given = {name: flows.endpoints[name] for name in ("dst_port", "protocol") if name in flows.endpoints}
    given |= {name: flows.features[name] for name in columns if name in flows.features and name not in given}
    frame = (
        pl.DataFrame(given)
        .lazy()
        .with_columns(
            (pl.col(name) if name in given else pl.lit(None)).cast(kind).alias(name)
            for name, kind in columns.items()
        )
    )
    for step in steps:
        frame = frame.with_columns(**step)
    return frame.select(pl.col(VIEW.names).cast(pl.Float32)).collect(engine="in-memory")


def _require_view(flows: Flows) -> None:
    if has_view(flows.schema):
        return
    if mapping := _mappings().get(flows.schema.meter):
        lacking = ", ".join(name for name in mapping["needs"] if name not in flows.schema.index)
        raise InputError(f"{flows.source} lacks {lacking}, so its flows cannot be compared. Add the columns.")
    raise InputError(
        f"{flows.source} is no flow log of a known meter, so its packets and bytes cannot be compared with "
        "those of others. Give a capture, or the flows of Zeek, Suricata, Argus, CICFlowMeter or nfdump."
    )


@cache
def _mappings() -> dict[str, dict[str, Any]]:
    described = read_settings(Path(__file__).with_name("views.toml"))
    return {meter: described.get(own.get("extends"), {}) | own for meter, own in described.items()}


@cache
def _plan(meter: str) -> tuple[dict[str, type[pl.DataType]], list[dict[str, pl.Expr]]]:
    """The columns to read, with their types, and the steps that lead from them to the view."""
    mapping = {"unanswered": "reply_packets = 0", "protocol": "NULL"} | _mappings()[meter]
    sql = {name: pl.sql_expr(text) for name, text in mapping.items() if name not in ("needs", "extends")}
    tcp, protocol = pl.col("tcp"), pl.col("protocol")

    def amount(name: str) -> pl.Expr:
        value = sql[name].cast(pl.Float64)
        return pl.when(value.is_finite()).then(value.clip(0, 1e15)).otherwise(0.0)

    def holds(name: str) -> pl.Expr:
        return sql[name].fill_null(False)

    outcome = pl.when(holds("unanswered")).then(UNANSWERED).when(tcp & holds("refused")).then(REFUSED)
    steps = [
        {"protocol": pl.coalesce(protocol, sql["protocol"].cast(pl.Float64))},
        {"tcp": protocol.eq_missing(TCP)},
        {
            "ip_header": pl.when(tcp).then(_TCP_HEADERS).otherwise(_OTHER_HEADERS),
            "sent_packets": amount("sent_packets"),
            "reply_packets": amount("reply_packets"),
        },
        {
            "conn_port": pl.when(~protocol.is_in([*map(float, WITH_PORTS)])).then(0).otherwise("dst_port"),
            "conn_protocol": protocol,
            "conn_seconds": amount("seconds"),
            "conn_sent_packets": pl.col("sent_packets"),
            "conn_reply_packets": pl.col("reply_packets"),
            "conn_sent_bytes": amount("sent_bytes"),
            "conn_reply_bytes": amount("reply_bytes"),
            "conn_outcome": outcome.otherwise(ANSWERED),
            "conn_midstream": tcp & holds("midstream"),
        },
    ]
    named = {name for expression in sql.values() for name in expression.meta.root_names()}
    texts = {feature.name for feature in builtin_schema(meter).features if feature.kind == "category"}
    read = (named | {"dst_port", "protocol"}) - {name for step in steps[1:] for name in step}
    return {name: pl.String if name in texts else pl.Float64 for name in sorted(read)}, steps
