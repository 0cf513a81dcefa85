"""Small batches to Flows as they arrive. The columns are resolved once, on the first batch."""

from dataclasses import replace

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.chunk import Chunk, ReadingNotes
from nidsmith.io.columns.convert import Converter
from nidsmith.io.columns.describe import describe_for_model
from nidsmith.io.frames import FrameTable
from nidsmith.io.limits import MAX_LINE_BYTES
from nidsmith.io.options import ReadOptions
from nidsmith.io.text.blocks import TextTable
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows


class FrameReader:
    """For frames that all have the columns of `first`, which may have no rows."""

    def __init__(self, first: pl.DataFrame, name: str, options: ReadOptions, like: Schema) -> None:
        self._table = FrameTable(name, first)
        self._converter = Converter(self._table, describe_for_model(options, like), options)
        self._rows = 0

    def read(self, frame: pl.DataFrame) -> Flows:
        tally = ReadingNotes()
        chunk = self._table.chunk(frame, self._rows, tally)
        self._rows += frame.height
        return _noted(self._converter, chunk, tally)


class LineReader:
    """For the bytes of one growing text file, from its start. A rotated file needs a new reader.

    A malformed row does not stop a running detector: it is left out and named in that batch's notes.
    """

    def __init__(self, name: str, options: ReadOptions, like: Schema) -> None:
        self._name, self._options, self._wanted = name, options, describe_for_model(options, like)
        self._opened: tuple[TextTable, Converter] | None = None
        self._held, self._line = b"", 1

    def feed(self, data: bytes) -> Flows | None:
        """The flows of the lines that `data` completes, or None if it completes no row."""
        data = self._held + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > MAX_LINE_BYTES or (self._opened is None and len(self._held) > MAX_LINE_BYTES):
            raise InputError(
                f"{self._name}: a line or header is longer than the limit of {MAX_LINE_BYTES >> 20} MiB."
            )
        block, self._held = data[:end], data[end:]
        if self._opened is None:
            if not _has_a_row(block):
                self._held = data
                return None
            table = TextTable(self._name, block)
            self._opened = table, Converter(table, self._wanted, self._options)
            block, self._line = table.body, table.first_line
        if not block:
            return None
        (table, converter), tally = self._opened, ReadingNotes(lenient=True)
        chunk = table.parser.parse(block, self._line, converter.wanted, converter.numeric, tally)
        self._line += block.count(b"\n")
        return _noted(converter, chunk, tally)

    def finish(self) -> Flows | None:
        """The flow of a last line that has no line feed."""
        return self.feed(b"\n") if self._held else None


def _has_a_row(block: bytes) -> bool:
    lines = [line for line in block.split(b"\n", 100) if line.strip() and not line.startswith(b"#")]
    return len(lines) > 1 or (len(lines) == 1 and block.lstrip().startswith((b"{", b"#")))


def _noted(converter: Converter, chunk: Chunk, tally: ReadingNotes) -> Flows:
    flows = converter.convert(chunk, tally)
    notes, converter.notes = (*converter.notes, *tally.take_notes()), {}
    return replace(flows, notes=notes) if notes else flows
