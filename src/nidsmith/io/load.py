"""Reading flows: whole, or as a stream of bounded chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, Protocol

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.chunk import Chunk, ReadingNotes
from nidsmith.io.columns.convert import Converter
from nidsmith.io.columns.describe import Description, describe, describe_for_model
from nidsmith.io.limits import MAX_CATEGORIES, MAX_CLASSES
from nidsmith.io.options import ReadOptions
from nidsmith.io.restore import as_whole, to_input_frame
from nidsmith.io.sources import Source, sources_of
from nidsmith.progress import task
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows, concat

__all__ = ["Data", "ReadOptions", "as_items", "read_flows", "stream_flows"]


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


Item = PathLike | BinaryIO | pl.DataFrame | pl.LazyFrame | PandasFrame | Flows | Source
# A file, a folder, a zip, a dataset's name, "-" for standard input, a frame or Flows; or several of them.
Data = Item | Sequence[Item]
NO_OPTIONS = ReadOptions()


def read_flows(data: Data, options: ReadOptions = NO_OPTIONS, like: Schema | None = None) -> Flows:
    """All rows in one table, at 4 to 8 bytes a cell. `stream_flows` explains `like` and what fails."""
    if isinstance(data, Flows) and like is None and options == NO_OPTIONS:
        return data
    flows = concat(_with_shared_types(list(_stream(data, options, like))))
    return flows if like else _with_listed_categories(flows)


def stream_flows(
    data: Data, options: ReadOptions = NO_OPTIONS, like: Schema | None = None
) -> Iterator[Flows]:
    """At least one chunk, in input order. Each note comes once, and counts of left-out rows come last.

    With `like`, chunks have that schema and labels are optional. Without it, each chunk lists its own
    categories, and a table of unknown format is read twice. Raises InputError on a malformed row, on
    missing features, and on a table from another meter.
    """
    return (flows if like else _with_listed_categories(flows) for flows in _stream(data, options, like))


def as_items(data: Data) -> list[Any]:
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def _stream(data: Data, options: ReadOptions, like: Schema | None) -> Iterator[Flows]:
    items = as_items(data)
    if items and all(
        isinstance(item, Flows) and _fits(item, options, like or items[0].schema) for item in items
    ):
        yield from (_conformed(item, like) for item in items)
        return
    skipped: list[str] = []
    tables = [to_input_frame(item) if isinstance(item, Flows) else item for item in items]
    sources = [source for item in tables for source in sources_of(item, skipped)]
    if not sources:
        raise InputError("No data was given. Name a file, a folder or a dataset.")
    tally, told = ReadingNotes(), set[str]()
    last, rows = None, 0
    with task("Reading rows") as advance:
        for flows in _convert(sources, options, like, tally):
            if last is not None:
                yield last
            last = replace(flows, notes=tuple(note for note in flows.notes if note not in told))
            told.update(flows.notes)
            rows += len(flows)
            advance(len(flows))
    assert last is not None
    notes = (*last.notes, *tally.take_notes())
    if not rows and like is None:
        raise InputError(
            " ".join([f"{last.source} has no flows.", *notes, "Give a file with a row for each flow."])
        )
    if skipped:
        notes += (
            f"Skipped {len(skipped):,} files that are not flow tables by their names, such as {skipped[0]}.",
        )
    yield replace(last, notes=notes)


def _convert(
    sources: list[Source], options: ReadOptions, like: Schema | None, tally: ReadingNotes
) -> Iterator[Flows]:
    wanted: Description | None = describe_for_model(options, like) if like else None
    classes: set[str] = set()
    for source in sources:
        with source.open() as table:
            wanted = wanted or describe(table, sources, options)
            converter = Converter(table, wanted, options)
            if like is None and wanted.layout and not wanted.layout.benign:
                wanted = replace(wanted, layout=replace(wanted.layout, benign=converter.layout.benign))
            chunks = table.chunks(converter.wanted, converter.numeric, tally)
            for chunk in _at_least_one(chunks, converter, source.name):
                flows = converter.convert(chunk, tally)
                if like is None:
                    _count_classes(flows, classes)
                yield replace(flows, notes=(*wanted.notes, *converter.notes))


def _at_least_one(chunks: Iterator[Chunk], converter: Converter, name: str) -> Iterator[Chunk]:
    yield next(chunks, None) or Chunk.empty(converter.wanted, name)
    yield from chunks


def _count_classes(flows: Flows, classes: set[str]) -> None:
    classes.update(flows.classes.unique().drop_nulls().head(MAX_CLASSES + 1))
    if len(classes) > MAX_CLASSES:
        heading = flows.layout.with_role("label")[0].heading
        raise InputError(
            f"{flows.source}: column {heading!r} has more than the limit of {MAX_CLASSES:,} classes, such as "
            f"{min(classes)!r:.40}. Name the column that holds the labels with --label."
        )


def _fits(flows: Flows, options: ReadOptions, schema: Schema) -> bool:
    """Whether these flows need no reading again, which would lose each row's origin."""
    is_plain = options.schema is None and options.benign in (None, flows.benign)
    labels = [None, *(column.heading for column in flows.layout.with_role("label"))]
    has_features = set(schema.names) <= set(flows.schema.names)
    return is_plain and options.label in labels and flows.schema.meter == schema.meter and has_features


def _conformed(flows: Flows, like: Schema | None) -> Flows:
    if like is None:
        return flows
    return replace(flows, schema=like, features=pl.DataFrame([flows.features[name] for name in like.names]))


def _with_shared_types(parts: list[Flows]) -> list[Flows]:
    """Keeps a few chunks of floats from widening a large file's columns of whole numbers."""
    narrow = {name for part in parts for name, dtype in part.features.schema.items() if dtype == pl.Int32}

    def narrowed(part: Flows) -> Flows:
        columns = [
            as_whole(column, pl.Int32) if column.name in narrow else column for column in part.features
        ]
        return replace(part, features=pl.DataFrame(columns))

    return list(map(narrowed, parts)) if narrow else parts


def _with_listed_categories(flows: Flows) -> Flows:
    """Values past the commonest MAX_CATEGORIES stay in the rows, but are unseen to a detector."""
    if all(feature.kind != "category" for feature in flows.schema.features):
        return flows
    schema = flows.with_own_categories().schema
    notes = tuple(
        f"Only the {MAX_CATEGORIES:,} commonest values of {feature.name!r} are told apart."
        for feature in schema.features
        if len(feature.values) > MAX_CATEGORIES
    )
    features = tuple(replace(feature, values=feature.values[:MAX_CATEGORIES]) for feature in schema.features)
    return replace(flows, schema=replace(schema, features=features), notes=flows.notes + notes)
