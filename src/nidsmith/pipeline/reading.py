"""Reading rows for training, and for a model that exists. Both take captures as well as tables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import polars as pl

from nidsmith.errors import InputError
from nidsmith.features.completeness import SHUFFLED, CompletenessCheck
from nidsmith.features.connection import VIEW, has_view
from nidsmith.features.context import CONTEXT_NAMES, Context
from nidsmith.features.derived import TRAFFIC, UNORDERED, has_context, measured_part, widened, with_features
from nidsmith.features.events import has_addresses_and_times
from nidsmith.io.columns.unlabelled import refuse_likely_labels
from nidsmith.io.load import Data, ReadOptions, as_items, stream_flows
from nidsmith.io.sources import sources_of
from nidsmith.io.streams import is_stream
from nidsmith.model.model import Model
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_labelled
from nidsmith.table.layout import Layout
from nidsmith.table.sampling import sample_stream


def read_for_training(data: Data, options: ReadOptions, seed: int, context: bool = False) -> Flows:
    """The labelled rows, sampled with weights if there are more than training needs.

    Input without a label column counts as benign if it is all captures, if `options.benign` is given, or if
    it is a known meter's and no row has a label. With `context`, a whole log with addresses and times gets
    the context features. If it has no labelled attack either, its schema is `TRAFFIC`.
    """
    try:
        return _read(data, options, seed, context, None)
    except InputError:
        # Traffic may come from several meters, which only the connection view can join.
        items = as_items(data)
        if context and len(items) > 1 and not any(map(is_stream, items)):
            with suppress(InputError):
                if is_traffic(flows := _read(data, options, seed, context, TRAFFIC)):
                    return flows
        raise


def is_traffic(flows: Flows) -> bool:
    """Whether these flows, from `read_for_training`, are to be learnt from without labels."""
    return flows.schema == TRAFFIC


def _read(data: Data, options: ReadOptions, seed: int, context: bool, like: Schema | None) -> Flows:
    stream, check = stream_flows(data, options, like), CompletenessCheck()
    sources = (source for item in as_items(data) for source in sources_of(item, []))
    if options.benign is not None or all(source.kind == "capture" for source in sources):
        stream = _unlabelled_as_benign(stream)
    flows = sample_stream(with_context(stream, check, like) if context else stream, seed)
    has_attacks = bool(flows.class_counts().keys() - {flows.benign})
    if not flows.class_counts() and (flows.schema.meter != UNKNOWN_METER or options.label == ""):
        refuse_likely_labels(flows, options)
        flows = _as_benign(flows)
    if context and has_context(flows.schema):
        own = set(flows.schema.names) - set(TRAFFIC.names)
        flows = replace(flows, notes=tuple(note for note in flows.notes if note != UNORDERED))
        if check.fault == SHUFFLED and not has_attacks and flows.tags["weight"].max() == 1:
            return _in_order(_as_benign(flows))
        if check.fault:
            note = f"The rows seem to be {check.fault}, so they get no context: each is judged alone."
            flows = replace(with_features(flows, flows.schema.select(own)), notes=(*flows.notes, note))
        elif has_attacks:
            flows = with_features(flows, flows.schema.select({*own, *CONTEXT_NAMES}))
        else:
            return with_features(_as_benign(flows), TRAFFIC)
    return require_labelled(flows)


def _in_order(flows: Flows) -> Flows:
    """Traffic with its context worked out again, in the order of time."""
    ordered = with_features(flows, VIEW).take(flows.tags["time"].arg_sort(nulls_last=True).to_numpy())
    note = "The flows were not in the order of time, and were sorted. Sort them for 'detect' too."
    return replace(with_features(ordered, TRAFFIC), notes=(*flows.notes, note))


def with_context(stream: Iterator[Flows], check: CompletenessCheck, like: Schema | None) -> Iterator[Flows]:
    """With the features of `TRAFFIC` as well, if the first rows allow it. It runs before any sampling."""
    firsts = []
    for flows in stream:
        firsts.append(flows)
        if len(flows):
            break
    is_able, context = has_view(flows.schema) and has_addresses_and_times(flows), Context()
    for flows in chain(firsts, stream):
        if is_able:
            check.add(flows)
        yield with_features(flows, like or widened(flows.schema, TRAFFIC), context) if is_able else flows


def _unlabelled_as_benign(stream: Iterable[Flows]) -> Iterator[Flows]:
    return (flows if flows.layout.with_role("label") else _as_benign(flows) for flows in stream)


def _as_benign(flows: Flows) -> Flows:
    if not flows.classes.null_count():
        return flows
    note = "Flows without a label were taken as mostly benign. 'nidsmith label' marks known attacks."
    tags = flows.tags.with_columns(pl.col("class", "label").fill_null(flows.benign))
    return replace(flows, tags=tags, notes=(*flows.notes, note))


def stream_for_model(
    model: Model, data: Data, options: ReadOptions, context: Context | None = None
) -> Iterator[Flows]:
    """Rows with the model's features, read or metered as its training rows were.

    All files of `data` share one context, which is a new one unless a running `context` is given.
    """
    context = context or (Context() if has_context(model.schema) else None)
    stream = _stream_like(model.schema, model.provenance.layout, data, options)
    return (model.prepare(flows, context) for flows in stream)


def read_for_model(model: Model, data: Data, options: ReadOptions, seed: int) -> Flows:
    """Rows with the model's features, labelled or not, and sampled with weights if they are many."""
    return sample_stream(stream_for_model(model, data, options), seed)


def read_like(schema: Schema, layout: Layout, data: Data, options: ReadOptions, seed: int) -> Flows:
    """The labelled rows, read as another table was, and sampled with weights if they are many."""
    stream = _stream_like(schema, layout, data, options)
    context = Context() if has_context(schema) else None
    flows = sample_stream((with_features(flows, schema, context) for flows in stream), seed)
    return require_labelled(_as_benign(flows) if is_traffic(flows) and not flows.class_counts() else flows)


def _stream_like(schema: Schema, layout: Layout, data: Data, options: ReadOptions) -> Iterator[Flows]:
    return stream_flows(data, replace(options, remembered=layout), like=measured_part(schema))
