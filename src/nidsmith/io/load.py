"""The one way in: tables, logs, captures and pipes, whole or as a stream of bounded chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby
from threading import Event
from typing import Any, BinaryIO, Protocol

import numpy as np
import polars as pl

from nidsmith.capture.magic import HEAD_BYTES, starts_capture, unpacked_start
from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.arrivals import READ_BYTES, as_stream, from_pipe
from nidsmith.io.captures.metering import read_capture_files, read_capture_stream
from nidsmith.io.chunk import Chunk, ReadingNotes
from nidsmith.io.columns.convert import Converter, conformed
from nidsmith.io.columns.describe import Description, days_lead_in, describe, describe_for_model
from nidsmith.io.limits import MAX_CATEGORIES
from nidsmith.io.live import LineReader
from nidsmith.io.options import ReadOptions
from nidsmith.io.pairing import paired
from nidsmith.io.sources import NOT_TEXT, Source, sources_of, table_in
from nidsmith.io.streams import is_pipe, opened
from nidsmith.progress import task
from nidsmith.schema.schema import CONNECTION_METER, Schema
from nidsmith.table.flows import Flows, concat
from nidsmith.table.labelled import MAX_CLASSES

__all__ = ["Data", "ReadOptions", "as_items", "read_flows", "stream_flows"]


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


Item = PathLike | BinaryIO | pl.DataFrame | pl.LazyFrame | PandasFrame | Flows | Source
# A file, a folder, a zip, a dataset's name, "-" for standard input, a frame or Flows; or several of them.
Data = Item | Sequence[Item]
NO_OPTIONS = ReadOptions()


def read_flows(data: Data, options: ReadOptions = NO_OPTIONS, like: Schema | None = None) -> Flows:
    """All rows in one table, at 8 bytes a cell. `stream_flows` explains `like` and what fails."""
    if isinstance(data, Flows) and like is None and options == NO_OPTIONS:
        return data
    flows = concat(list(Reader(options, like).read(data)))
    return flows if like else _with_listed_categories(flows)


def stream_flows(
    data: Data,
    options: ReadOptions = NO_OPTIONS,
    like: Schema | None = None,
    meter: str = "corrected",
    stop: Event | None = None,
) -> Iterator[Flows]:
    """Chunks in input order, some perhaps empty. Each note comes once, and counts of left-out rows come last.

    With `like`, chunks have that schema, captures are metered as its rows were, and labels are optional.
    If it is the connection view's, each input keeps its own meter's schema, for the caller to map.
    Without `like`, each chunk lists its own categories, captures are metered by the profile `meter`, and a
    table of unknown format is read twice. Given `stop` and `like`, pipes are live: flows come as soon as they
    close, until the event is set. Raises InputError on a malformed row, on missing features, and on a table
    from another meter.
    """
    chunks = Reader(options, like, meter, stop).read(data)
    return chunks if like else map(_with_listed_categories, chunks)


def as_items(data: Data | None) -> list[Any]:
    if data is None:
        return []
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


class Reader:
    """Reads the inputs of one call. Unless a schema is given, the first settles what all must hold."""

    def __init__(
        self, options: ReadOptions, like: Schema | None, meter: str = "corrected", stop: Event | None = None
    ) -> None:
        self._options, self._like, self._meter, self._stop = options, like, meter, stop
        self._wanted = describe_for_model(options, like) if like else None
        self.tally, self._tables = ReadingNotes(), list[Source]()
        self._days_lead = cache(lambda heading, whole: days_lead_in(self._tables, options, heading, whole))

    def read(self, data: Data) -> Iterator[Flows]:
        return (flows for flows in self.read_with_pauses(data) if flows is not None)

    def read_with_pauses(self, data: Data) -> Iterator[Flows | None]:
        """None says that a live pipe is idle."""
        skipped: list[str] = []
        sources = [source for item in as_items(data) for source in sources_of(item, skipped)]
        if not sources:
            raise InputError("No data was given. Name a capture, a flow file, a folder or a dataset.")
        if len(sources) > 1 and (filled := [source for source in sources if not source.is_empty]):
            skipped += sorted({source.name for source in sources} - {source.name for source in filled})
            sources = filled
        self._tables = [source for source in sources if source.kind == "table"]
        last, rows, told, classes = None, 0, set[str](), set[str]()
        with task("Reading rows") as advance:
            for part in self._parts(sources):
                if part is None:
                    yield None
                    continue
                last = part
                self._wanted = self._wanted or Description(last.schema, None, last.source)
                if self._like is None:
                    _count_classes(last, classes)
                yield replace(last, notes=tuple(note for note in last.notes if note not in told))
                if not self._stop:
                    told.update(last.notes)
                rows += len(last)
                advance(len(last))
        notes = self.tally.take_notes()
        if skipped:
            notes += (
                f"Skipped {len(skipped):,} files that are empty or no flow tables, such as {skipped[0]}.",
            )
        if last is not None and not rows and self._like is None:
            remedy = "Give a file with a row for each flow."
            raise InputError(" ".join([f"{last.source} has no flows.", *last.notes, *notes, remedy]))
        if last is not None and notes:
            yield replace(last.take(np.arange(0)), notes=notes)

    def arrivals(self, name: str, chunks: Iterator[bytes], live: bool) -> Iterator[Flows | None]:
        """A capture or a table that comes once. Gives None after a chunk without flows, to allow turns."""
        head = b""
        for chunk in chunks:
            head += chunk
            if len(unpacked_start(head)) == 4 or len(head) >= HEAD_BYTES:
                break
            yield None
        if not head:
            return
        chunks = chain([head], chunks)
        if starts_capture(unpacked_start(head)):
            yield from read_capture_stream(name, chunks, self._options, self._schema, self._meter, live)
        elif live and self._like and not head.startswith(NOT_TEXT):
            lines = self.line_reader(name)
            yield from map(lines.feed, chunks)
            yield lines.finish()
        else:
            yield from self._table(table_in(name, as_stream(chunks)))

    def line_reader(self, name: str) -> LineReader:
        assert self._like is not None
        return LineReader(name, self._options, self._like, self.tally)

    @property
    def _schema(self) -> Schema | None:
        """What a capture is metered as, if that is settled."""
        return self._wanted.schema if self._wanted and self._wanted.schema.meter != CONNECTION_METER else None

    def _parts(self, sources: list[Source]) -> Iterator[Flows | None]:
        for kind, group in groupby(sources, lambda source: source.kind):
            if kind == "capture":
                paths = [source.item for source in group]
                yield from read_capture_files(paths, self._options, self._schema, self._meter)
            elif kind == "flows":
                yield from (conformed(source.item, self._wanted, self._options) for source in group)
            else:
                parts = chain.from_iterable(map(self._table if kind == "table" else self._stream, group))
                yield from paired(parts)

    def _stream(self, source: Source) -> Iterator[Flows | None]:
        stop, found = self._stop if self._like and is_pipe(source.item) else None, False
        with opened(source.item) as file:
            chunks = from_pipe(file, stop) if stop else iter(partial(file.read, READ_BYTES), b"")
            for part in self.arrivals(source.name, chunks, live=stop is not None):
                found |= part is not None
                yield part
        if not found and not (stop and stop.is_set()):
            raise InputError(f"{source.name} ended before its first flow. Give a capture or a flow log.")

    def _table(self, source: Source) -> Iterator[Flows]:
        with source.open(self._options.encoding) as table:
            others = [other for other in self._tables if other is not source]
            wanted = self._wanted or describe(table, [source, *others], self._options)
            converter = Converter(table, wanted, self._options, self._days_lead)
            if self._like is None and wanted.layout and not wanted.layout.benign:
                wanted = replace(wanted, layout=replace(wanted.layout, benign=converter.layout.benign))
            self._wanted = wanted
            chunks = table.chunks(converter.wanted, converter.numeric, self.tally)
            for chunk in chain([next(chunks, None) or Chunk.empty(converter.wanted, source.name)], chunks):
                flows = converter.convert(chunk, self.tally)
                yield replace(flows, notes=(*wanted.notes, *converter.notes))


def _count_classes(flows: Flows, classes: set[str]) -> None:
    classes.update(flows.classes.unique().drop_nulls().head(MAX_CLASSES + 1))
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{flows.source}: the labels have more than the limit of {MAX_CLASSES:,} classes, such as "
            f"{min(classes)!r:.40}. Name the column that holds the labels with --label."
        )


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
