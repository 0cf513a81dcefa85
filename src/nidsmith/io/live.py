"""Lines to Flows as they arrive. The columns are resolved once for each header."""

import re
from dataclasses import replace
from functools import cache

from nidsmith.errors import InputError
from nidsmith.io.chunk import ReadingNotes
from nidsmith.io.columns.catalog import known_formats
from nidsmith.io.columns.convert import Converter
from nidsmith.io.columns.describe import describe_for_model
from nidsmith.io.limits import MAX_LINE_BYTES
from nidsmith.io.options import ReadOptions
from nidsmith.io.text.blocks import Parser, TextTable, recoder
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows, concat

_FIELDS = b"#fields\t"
_JSON_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)


class LineReader:
    """For text that never ends. What cannot be read is counted in `tally`, and stops nothing.

    The exception is input that does not fit the schema from its start, which is the user's slip.
    `header` and `line` are what another reader needs to `resume` here.
    """

    def __init__(self, name: str, options: ReadOptions, like: Schema, tally: ReadingNotes) -> None:
        self.header, self.line = b"", 1
        self._name, self._options, self._wanted = name, options, describe_for_model(options, like)
        self._tally, self._recode = tally, recoder(name, options.encoding)
        self._opened: tuple[Parser, Converter] | None = None
        self._held, self._at_start, self._has_read = b"", True, False

    def resume(self, name: str, header: bytes, line: int) -> None:
        """Go on in another file. At line 1, `header` holds only if the file has none of its own."""
        if (name, header) != (self._name, self.header):
            self._opened = None
        self._name, self.header, self.line, self._at_start = name, header, line, line == 1

    def feed(self, data: bytes) -> Flows | None:
        """The flows of the lines that `data` completes, or None if it completes no row."""
        return self._complete(self._held + self._recode(data))

    def finish(self) -> Flows | None:
        """The flow of a last line that has no line feed."""
        rest = self._held + self._recode(None)
        return self._complete(rest.removesuffix(b"\n") + b"\n") if rest else None

    def _complete(self, data: bytes) -> Flows | None:
        if b"\0" in data:  # left by truncation or a crash
            data = re.sub(rb"\0+", b"\n", data.lstrip(b"\0"))
        end = data.rfind(b"\n") + 1
        block, self._held = self._without_long_lines(data[:end]), data[end : end + MAX_LINE_BYTES + 1]
        first, *others = block.split(b"\n" + _FIELDS)
        parts = [first, *(_FIELDS + part for part in others)]
        found = [self._read(part if part is parts[-1] else part + b"\n") for part in parts if block]
        flows = [part for part in found if part is not None]
        return concat(flows) if flows else None

    def _without_long_lines(self, block: bytes) -> bytes:
        start = 0
        while start + MAX_LINE_BYTES < len(block):
            end = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
            if end < 0:
                line = self.line + block.count(b"\n", 0, start)
                reason = f"longer than {MAX_LINE_BYTES >> 20} MiB"
                self._tally.left_out(reason, 1, f"{self._name}, line {line:,}")
                block = block[:start] + block[block.index(b"\n", start) + 1 :]
            start = max(start, end + 1)
        return block

    def _read(self, block: bytes) -> Flows | None:
        end, tally = self.line + block.count(b"\n"), ReadingNotes(lenient=True)
        if block.startswith(_FIELDS):
            header, _, block = block.partition(b"\n")
            self.resume(self._name, header + b"\n", self.line + 1)
        try:
            if self._opened is None or self._at_start:
                block = self._open(block, tally)
        except InputError as error:
            if not self._has_read:
                raise
            rows = len(re.findall(rb"^[^#\n]", block, re.MULTILINE))
            tally.left_out("its columns do not fit the model", rows, str(error).rstrip("."))
            self._opened = None
        flows = None
        if self._opened and block:
            (parser, converter), line = self._opened, end - block.count(b"\n")
            flows = converter.convert(
                parser.parse(block, line, converter.wanted, converter.numeric, tally), tally
            )
            flows, converter.notes = replace(flows, notes=tuple(converter.notes)), {}
            self._has_read |= len(flows) > 0
        self.line = end
        self._tally.add(tally)
        return flows

    def _open(self, block: bytes, tally: ReadingNotes) -> bytes:
        """Settles the columns if the block has a row, and returns its rows."""
        rows = [
            row for row in block.split(b"\n", 100)[:100] if row.strip() and not row.lstrip().startswith(b"#")
        ]
        if not rows:
            return b""
        at_start, self._at_start = self._at_start, False
        may_be_json = at_start or not self.header.startswith(_FIELDS)
        if may_be_json and (found := _JSON_LINE.search(block)):
            self._opened, self.header = None, b""
            if found.start():
                tally.malformed(f"{self._name}, line {self.line:,}", "it is not a JSON object", "")
            block = self._from_first_flow(block[found.start() :], tally)
            return self._settle(block) if block else b""
        if at_start and self.header and not self.header.startswith(_FIELDS):
            if block.startswith(self.header):
                return self._open(block[len(self.header) :], tally)
            if self._is_another_header(block):
                self._opened, self.header = None, b""
        if self._opened:
            return block
        if not self.header and len(rows) == 1:  # a header, a row or the end of one: the next line tells
            self.header = block
            return b""
        return self._settle(self.header + block)

    def _is_another_header(self, block: bytes) -> bool:
        try:
            Converter(table := TextTable(self._name, block), self._wanted, self._options)
        except InputError:
            return False
        return table.parser.skip > 0

    def _settle(self, text: bytes) -> bytes:
        table = TextTable(self._name, text)
        self._opened = table.parser, Converter(table, self._wanted, self._options)
        if not self.header.startswith(_FIELDS):
            self.header = text[: len(text) - len(table.body)]
        return table.body

    def _from_first_flow(self, block: bytes, tally: ReadingNotes) -> bytes:
        """Other events say nothing of a flow's keys."""
        for key, value in _marks_of_flows().items():
            if re.search(rf'"{key}"\s*:'.encode(), block):
                flow = re.search(rf'"{key}"\s*:\s*"{value}"'.encode(), block)
                start = block.rfind(b"\n", 0, flow.start()) + 1 if flow else len(block)
                if start:
                    reason = f"not a flow, since {key} is not {value!r}"
                    tally.left_out(reason, block.count(b"\n", 0, start), f"{self._name}, line {self.line:,}")
                return block[start:]
        return block


@cache
def _marks_of_flows() -> dict[str, str]:
    return {key: value for known in known_formats() for key, value in known.only.items()}
