"""The user's own network beside a lab's labelled rows: reading it, and the heads that it brings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import numpy as np
import polars as pl

from nidsmith.capture.profiles import PROFILES
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.features.completeness import CompletenessCheck
from nidsmith.features.connection import VIEW, has_view
from nidsmith.features.derived import TRAFFIC, has_context, widened, with_features
from nidsmith.io.load import Data, ReadOptions, as_items, stream_flows
from nidsmith.io.sources import sources_of
from nidsmith.model.model import Model
from nidsmith.pipeline.episode_heads import Curriculum, with_episode_heads
from nidsmith.pipeline.reading import with_context
from nidsmith.pipeline.screening import memory_of, with_familiarity
from nidsmith.pipeline.unlabelled import remembering
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys
from nidsmith.table.sampling import sample_stream

_FEWEST_ROWS = 10


def read_network(
    lab: Flows, network: Data, options: ReadOptions, seed: int, context: bool
) -> tuple[Flows, Flows]:
    """The lab's rows and the network's, with the features that both have. The network's count as benign.

    Rows of different meters meet in the connection view. With `context`, a whole log with addresses and
    times gets the features of `TRAFFIC` as well.
    """
    check, notes = CompletenessCheck(), list[str]()
    stream: Iterator[Flows] = chain.from_iterable(_stream(group, lab, options) for group in _groups(network))
    stream = _as_benign(with_context(stream, check, None) if context else stream, lab.benign)
    parts = [sample_stream(run, seed) for _, run in groupby(stream, lambda flows: flows.schema.names)]
    meters = list(dict.fromkeys(side.schema.meter for side in (lab, *parts)))
    schema = lab.schema.select(set(lab.schema.names).intersection(*(part.schema.names for part in parts)))
    if len(meters) > 1:
        schema = VIEW
        notes.append(f"The meters are {' and '.join(meters)}, so the model reads what all measure alike.")
    elif lacking := len(lab.schema.names) - len(schema.names):
        notes.append(f"{lacking} of the lab's features are left out, since the network's rows lack them.")
    if check.fault:
        notes.append(f"The network's rows seem to be {check.fault}, so they get no context.")
    wide = widened(schema, TRAFFIC) if has_context(parts[0].schema) and not check.fault else schema
    own = sample_stream((with_features(part, wide) for part in parts), seed)
    if len(own) < _FEWEST_ROWS:
        raise InputError(
            f"--network {own.source} has {len(own)} benign flows, and thresholds cannot be set on fewer than "
            f"{_FEWEST_ROWS}. Give some hours of ordinary traffic."
        )
    return with_features(lab, schema), replace(own, notes=(*own.notes, *notes))


def _groups(network: Data) -> Iterator[list[Any]]:
    """Each input may have its own meter, but captures in a row may be one rotation."""
    for is_capture, items in groupby(
        as_items(network), lambda item: all(source.kind == "capture" for source in sources_of(item, []))
    ):
        group = list(items)
        yield from [group] if is_capture else ([item] for item in group)


def _stream(items: list[Any], lab: Flows, options: ReadOptions) -> Iterator[Flows]:
    if options.schema is not None or not has_view(lab.schema):
        return stream_flows(items, replace(options, remembered=lab.layout), like=lab.schema)
    alike = (name for name, profile in PROFILES.items() if profile.meter == lab.schema.meter)
    return stream_flows(items, replace(options, label=None), meter=next(alike, "corrected"))


def _as_benign(stream: Iterable[Flows], benign: str) -> Iterator[Flows]:
    attacks = 0
    for chunk in stream:
        flows = chunk.observed()
        harmless = flows.is_class(flows.benign) | flows.classes.is_null().to_numpy()
        attacks += len(flows) - harmless.sum()
        tags = flows.tags.with_columns(pl.lit(benign).alias(name) for name in ("class", "label"))
        flows = replace(flows, tags=tags, benign=benign).take(harmless)
        yield flows
    if attacks:
        note = f"Left out {attacks:,} rows of the network that are labelled as attacks."
        yield replace(flows.take(np.arange(0)), notes=(note,))


def with_network_episodes(builder: ModelBuilder, own: Flows, curriculum: Curriculum) -> ModelBuilder:
    """With the heads of training without labels. `own` are the builder's last rows, with their context.

    The lab's rows have no context. It is hidden from later heads, which would take its lack for an attack.
    """
    validation, narrow = builder.validation, len(builder.examples.schema.names)
    schema = widened(builder.examples.schema, TRAFFIC)

    def padded(examples: Examples) -> Examples:
        rows = np.full((len(examples), len(schema.names)), np.nan, np.float32, order="F")
        rows[:, :narrow] = examples.rows
        return replace(examples, schema=schema, rows=rows)

    examples = padded(builder.examples)
    examples.rows[-len(own) :] = with_familiarity(own).to_array(schema, np.float32)
    made_up = {fold: tuple(map(padded, parts)) for fold, parts in validation.made_up.items()}
    validation = replace(validation, examples=examples, made_up=made_up)
    builder = with_episode_heads(replace(builder, validation=validation), curriculum, memory_of(own))
    return replace(builder, validation=replace(validation, hidden=slice(narrow, None)))


def knowing_network(model: Model, lab: Flows, fitted: Flows, baseline: Flows) -> Model:
    """The model to save. It was `fitted` on some of the network's `baseline`, and remembers all of that."""
    if model.episodes:
        model = remembering(model, baseline, fitted)
        model = replace(model, fitted_keys=np.union1d(model.fitted_keys, row_keys(model.encode(lab))))
    return replace(model, provenance=replace(model.provenance, network_rows=len(fitted)))
