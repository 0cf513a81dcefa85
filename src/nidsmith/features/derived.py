"""Flows with the features of a schema that mixes a meter's own, the connection view and the context."""

from dataclasses import replace

import polars as pl

from nidsmith.errors import InputError
from nidsmith.features.completeness import is_shuffled
from nidsmith.features.connection import VIEW, view_features
from nidsmith.features.context import Context
from nidsmith.features.events import events_of
from nidsmith.features.memory import Memory
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.schema import CONNECTION_METER, Schema
from nidsmith.table.flows import Flows

CONTEXT = builtin_schema("context")
UNORDERED = (
    "The flows are not in the order of time, so bursts and beacons may be missed or imagined. Sort them by "
    "their start. Suricata writes such a log when it reads a capture."
)


def measured_part(schema: Schema) -> Schema:
    """The schema to read with. That of the meter "connection" stays whole: it stands for any meter's."""
    derived = {*VIEW.names, *CONTEXT.names}
    if schema.meter == CONNECTION_METER or derived.isdisjoint(schema.names):
        return schema
    return schema.select(set(schema.names) - derived)


def has_context(schema: Schema) -> bool:
    return CONTEXT.names[0] in schema.index


def require_endpoints(flows: Flows) -> None:
    """Judged by the columns, so that a few empty cells do not stop a running detector."""
    is_timed = bool(flows.layout.with_role("time")) or flows.tags["time"].count() > 0
    if len(flows) and not (is_timed and "src_ip" in flows.endpoints and "dst_ip" in flows.endpoints):
        raise InputError(
            f"{flows.source} lacks {'addresses' if is_timed else 'times'}, and the model judges each flow by "
            "what its hosts did before. Give a capture, or a log with both addresses and start times."
        )


def widened(schema: Schema, *others: Schema) -> Schema:
    """With the features of the others after its own."""
    more = (feature for other in others for feature in other.features if feature.name not in schema.index)
    return replace(schema, features=(*schema.features, *more))


# The features of a model that was trained without labels.
TRAFFIC = widened(VIEW, CONTEXT)


def with_features(
    flows: Flows, schema: Schema, context: Context | None = None, memory: Memory | None = None
) -> Flows:
    """The flows under `schema`, with the view and context features that they lack.

    They go through the running `context`, or else through a new one. Without a `memory`, nothing is familiar.
    """
    if flows.schema == schema:
        return flows
    columns = {column.name: column for column in flows.features.get_columns()}
    lacking = set(schema.names) - columns.keys()
    needs_context = not lacking.isdisjoint(CONTEXT.names)
    if needs_context or not lacking.isdisjoint(VIEW.names):
        view = view_features(flows)
        columns |= {column.name: column for column in view.get_columns()}
    if needs_context:
        if context is not None and is_shuffled(flows):
            flows = replace(flows, notes=(*flows.notes, UNORDERED))
        events = events_of(flows, view)
        values = (context or Context()).update(events)
        values |= (memory or Memory.empty()).recall(events, values)
        columns |= {name: pl.Series(name, values[name]) for name in lacking & values.keys()}
    return replace(flows, schema=schema, features=pl.DataFrame([columns[name] for name in schema.names]))
