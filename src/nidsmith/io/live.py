"""Small batches to Flows as they arrive. The columns are resolved once, on the first batch."""

from dataclasses import replace

from nidsmith.errors import InputError
from nidsmith.io.chunk import ReadingNotes
from nidsmith.io.columns.convert import Converter
from nidsmith.io.columns.describe import describe_for_model
from nidsmith.io.limits import MAX_LINE_BYTES
from nidsmith.io.options import ReadOptions
from nidsmith.io.text.blocks import TextTable, recoder
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows


class LineReader:
    """For the bytes of one growing text file, from its start. A rotated file needs a new reader.

    A malformed row does not stop a running detector: it is left out and named in that batch's notes.
    """

    def __init__(self, name: str, options: ReadOptions, like: Schema) -> None:
        self._name, self._options, self._wanted = name, options, describe_for_model(options, like)
        self._opened: tuple[TextTable, Converter] | None = None
        self._held, self._line, self._recode = b"", 1, recoder(name, options.encoding)

    def feed(self, data: bytes) -> Flows | None:
        """The flows of the lines that `data` completes, or None if it completes no row."""
        return self._lines((self._held + self._recode(data)).lstrip(b"" if self._opened else b"\0"))

    def _lines(self, data: bytes) -> Flows | None:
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
        flows = converter.convert(chunk, tally)
        notes, converter.notes = (*converter.notes, *tally.take_notes()), {}
        return replace(flows, notes=notes) if notes else flows

    def finish(self) -> Flows | None:
        """The flow of a last line that has no line feed."""
        return self._lines(self._held + b"\n") if self._held else None


def _has_a_row(block: bytes) -> bool:
    lines = [line for line in block.split(b"\n", 100) if line.strip() and not line.lstrip().startswith(b"#")]
    return len(lines) > 1 or (len(lines) == 1 and block.lstrip().startswith((b"{", b"#")))
