"""Reading rows for training, and for a model that exists. Both take captures as well as tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from nidsmith.io.load import Data, ReadOptions, as_items, stream_flows
from nidsmith.io.sources import sources_of
from nidsmith.model.model import Model
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_labelled
from nidsmith.table.layout import Layout
from nidsmith.table.sampling import sample_stream


def read_for_training(data: Data, options: ReadOptions, seed: int) -> Flows:
    """The labelled rows, sampled with weights if there are more than training needs.

    Input without a label column counts as benign if it is all captures, or if `options.benign` is given.
    """
    stream = stream_flows(data, options)
    sources = (source for item in as_items(data) for source in sources_of(item, []))
    if options.benign is not None or all(source.kind == "capture" for source in sources):
        stream = _unlabelled_as_benign(stream)
    return require_labelled(sample_stream(stream, seed))


def _unlabelled_as_benign(stream: Iterable[Flows]) -> Iterator[Flows]:
    for flows in stream:
        if flows.layout.with_role("label"):
            yield flows
            continue
        note = f"{flows.source} has no labels, so its flows count as benign. 'nidsmith label' marks attacks."
        tags = flows.tags.with_columns(pl.col("class", "label").fill_null(flows.benign))
        yield replace(flows, tags=tags, notes=(*flows.notes, note))


def stream_for_model(model: Model, data: Data, options: ReadOptions) -> Iterator[Flows]:
    """Rows with the model's features, read or metered as its training rows were."""
    return stream_flows(data, replace(options, remembered=model.provenance.layout), like=model.schema)


def read_like(schema: Schema, layout: Layout, data: Data, options: ReadOptions, seed: int) -> Flows:
    """The labelled rows, read as another table was, and sampled with weights if they are many."""
    stream = stream_flows(data, replace(options, remembered=layout), like=schema)
    return require_labelled(sample_stream(stream, seed))
