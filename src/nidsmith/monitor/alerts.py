"""Scored flows as flat rows."""

import numpy as np
import polars as pl

from nidsmith.io.columns.catalog import any_table, find
from nidsmith.model.explain import driving_features
from nidsmith.model.model import Model
from nidsmith.monitor.community_id import community_ids
from nidsmith.table.flows import Flows

_NAMES = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "uid", "flow_id", "community_id")
FEATURE_SEPARATOR = ", "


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


def scored_rows(flows: Flows, verdicts: pl.DataFrame) -> pl.DataFrame:
    """The columns of `verdicts`, then what tells each flow from others."""
    found = known_endpoints(flows).to_dict()
    if {"src_ip", "dst_ip", "protocol"} <= found.keys():
        found["community_id"] = community_ids(flows.endpoints)
    taken = {*verdicts.columns, *_NAMES, "time", "features", "severity"}
    others = [column.heading for column in flows.layout.with_role("identifier") if not column.name]
    passed = {f"input {name}" if name in taken else name: flows.extras[name] for name in others}
    return pl.DataFrame(verdicts.to_dict() | found | passed)


def explanations(model: Model, rows: np.ndarray, heads: np.ndarray) -> pl.Series:
    """For each row, the names of the features that drove its alert."""
    if not len(rows):
        return pl.Series("features", [], pl.String)
    return driving_features(model, rows, heads).list.join(FEATURE_SEPARATOR)
