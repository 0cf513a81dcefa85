"""Lines of separated values: CSV, TSV, Zeek's tab-separated logs and ARFF."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.read.chunk import Chunk, Tally, count_lines, default_headings, unique_headings, without_filler
from nidsmith.read.numbers import looks_like_value

_SEPARATORS = ",\t;| "
_HEAD_LINES = 60


@dataclass(frozen=True)
class Delimited:
    """Parses blocks of whole lines. The first `skip` lines of the file hold titles and the header."""

    source: str
    written: dict[str, str]
    separator: str
    skip: int
    titles: int = 0
    quote: str | None = '"'
    comment: str = "#"
    nulls: tuple[str, ...] = ()
    # IoT-23 joins its label columns to Zeek's with three spaces.
    spaced_labels: bool = False
    # Loading the compiled scanner takes a third of a second, which only a large file earns back.
    is_large: bool = False
    keyed = False

    def parse(
        self, block: bytes, line: int, wanted: Sequence[str], numeric: Collection[str], tally: Tally
    ) -> Chunk:
        """`line` is the number of the block's first line."""
        if self.spaced_labels:
            block = block.replace(b"   ", b"\t")
        frame = self._scan(block, numeric) if self.is_large and numeric else None
        if frame is None:
            frame = self._parse_regular(block, numeric)
        if frame is None and numeric:
            frame = self._parse_regular(block, ())
        if frame is None:
            return without_filler(self._parse_row_by_row(block, line, tally), tally)
        return without_filler(Chunk(frame, self.source, np.arange(line, line + frame.height)), tally)

    def _read(self, block: bytes, schema: dict[str, Any]) -> pl.DataFrame:
        return pl.read_csv(
            block,
            has_header=False,
            separator=self.separator,
            quote_char=self.quote,
            schema=schema,
            null_values=list(self.nulls) or None,
            encoding="utf8-lossy",
        )

    def _scan(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        from nidsmith.read.scanner import scan

        is_number = np.array([name in numeric for name in self.written])
        if self.quote == "'" or not block.endswith(b"\n"):
            return None
        if (scanned := scan(block, count_lines(block), self.separator, is_number)) is None:
            return None
        names = [name for name in self.written if name not in numeric]
        texts = self._read(scanned.texts, dict.fromkeys([*names, ""], pl.String)) if names else pl.DataFrame()
        numbers = zip(scanned.numbers, scanned.has_blanks.tolist(), strict=True)
        columns = []
        for name in self.written:
            if name in numeric:
                values, has_blanks = next(numbers)
                columns.append(pl.Series(name, values, nan_to_null=has_blanks))
            else:
                columns.append(texts[name])
        return pl.DataFrame(columns)

    def _parse_regular(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        """The block, if each of its lines is one row of the right width."""
        try:
            frame = self._read(
                block, {name: pl.Float64 if name in numeric else pl.String for name in self.written}
            )
        except pl.exceptions.PolarsError:
            return None
        quoted = self.quote is not None and self.quote.encode() in block
        if quoted and frame.height != count_lines(block):
            return None
        # polars pads a short row with nulls, so a null in the last column calls for a count of separators.
        if frame.to_series(-1).has_nulls():
            bare = b"".join(block.split(str(self.quote).encode())[::2]) if quoted else block
            if bare.count(self.separator.encode()) != frame.height * (frame.width - 1):
                return None
        return frame

    def _parse_row_by_row(self, block: bytes, line: int, tally: Tally) -> Chunk:
        width, rows, places = len(self.written), [], []
        last = block.count(b"\n") if not block.endswith(b"\n") else -1
        for offset, cells in _records(block.decode(errors="replace"), self.separator, self.quote):
            where = f"{self.source}, line {line + offset:,}"
            if cells is None:
                tally.malformed(where, "a quote is not closed, or text follows it", "Mend or remove the line")
            elif not any(cell.strip() for cell in cells):
                tally.left_out("all cells are empty", 1, where)
            elif cells[0] == "#fields" and cells[1:] != list(self.written.values()):
                raise InputError(f"{where}: the log's fields change here. Split the file at this line.")
            elif cells[0].startswith(self.comment) and len(cells) != width:
                continue
            elif len(cells) >= width and not any(cells[width:]):
                rows.append([None if not cell or cell in self.nulls else cell for cell in cells[:width]])
                places.append(line + offset)
            elif offset == last and len(cells) < width:
                tally.left_out("the last line is cut off", 1, where)
            else:
                fault = f"found {len(cells)} cells where the table has {width} columns"
                tally.malformed(
                    where, fault, f"Mend or remove the line, and quote cells that hold {self.separator!r}"
                )
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.written, pl.String), orient="row")
        return Chunk(frame, self.source, np.array(places, dtype=np.int64))


def _records(text: str, separator: str, quote: str | None) -> Iterator[tuple[int, list[str] | None]]:
    """Each record with the offset of its first line. A record that cannot be split is None."""
    reader = csv.reader(
        io.StringIO(text, newline="\n"),
        delimiter=separator,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        offset = reader.line_num
        try:
            yield offset, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield offset, None


def sniff_delimited(head: bytes, source: str) -> Delimited:
    """Find the separator and the header in the first lines of a file."""
    text = head.decode(errors="replace")
    if fields := re.search(r"^#fields\t(.*?)\r?$", text, re.M):
        names = fields[1].replace("   ", "\t").split("\t")
        skip = len(re.findall("\n", re.match(r"(?:#.*\n|\s*\n)*", text)[0]))  # type: ignore[index]
        written = unique_headings(names, source)
        return Delimited(
            source, written, "\t", skip, quote=None, nulls=("-",), spaced_labels="   " in fields[1]
        )
    if re.search(r"^@relation\b", text, re.M | re.I) and (data := re.search(r"^@data\b", text, re.M | re.I)):
        header = text[: data.start()]
        found = re.findall(r"""^@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", header, re.M | re.I)
        written = unique_headings(["".join(name) for name in found], source)
        quote = '"' if '"' in text[data.end() :] else "'"
        return Delimited(source, written, ",", header.count("\n") + 1, quote=quote, comment="%", nulls=("?",))
    return _sniff_plain("\n".join(text.split("\n", _HEAD_LINES)[:_HEAD_LINES]), source)


def _sniff_plain(text: str, source: str) -> Delimited:
    splits = []
    for separator in _SEPARATORS:
        records = [(n, cells) for n, cells in _records(text, separator, '"') if cells and any(cells)]
        widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
        if widths:
            count, width = max((count, width) for width, count in widths.items())
            # Spaces are also in headings and times, and commas in numbers, so these two win last.
            is_likely = separator != " " and 2 * count >= len(records)
            splits.append(((is_likely, count, separator != ",", width), separator, records))
    if not splits:
        raise InputError(
            f"{source} is not a table: its first lines have no comma, tab, semicolon or bar between cells. "
            "Give a CSV, TSV, Parquet or JSON Lines file with at least two columns."
        )
    (*_, width), separator, records = max(splits, key=lambda split: split[0])
    # A title is narrower than the table, or padded to its width with empty cells.
    wide = (n for n, (_, cells) in enumerate(records) if _is_wide(cells, width))
    first = next(wide, 0)
    offset, cells = records[first]
    if _is_header(cells, [row for _, row in records[first + 1 :]]):
        skip = offset + 1 + sum(cell.count("\n") for cell in cells)
        # Leading spaces are part of the header that other tools expect back.
        as_written = text.split("\n")[offset].rstrip("\r").split(separator)
        names = as_written if [name.lstrip(" ") for name in as_written] == cells else cells
        return Delimited(source, unique_headings(names, source), separator, skip, first)
    # A separator at the end of every line adds a column that no format has.
    trailing = [] if any(row[-1] for _, row in records[first:]) else [""]
    names = [*default_headings(cells[: len(cells) - len(trailing)]), *trailing]
    return Delimited(source, unique_headings(names, source), separator, offset, first)


def _is_wide(cells: list[str], width: int) -> bool:
    filled = sum(bool(cell.strip()) for cell in cells)
    return filled >= 2 and 2 * filled > width and not (cells[0].startswith("#") and len(cells) != width)


def _is_header(cells: list[str], rows: list[list[str]]) -> bool:
    if cells[1:] in ([str(n + start) for n in range(len(cells) - 1)] for start in (0, 1)):
        return len(cells) > 3 or not cells[0]  # pandas numbers the columns of a frame that has no names
    values = sum(map(looks_like_value, cells))
    below = max((sum(map(looks_like_value, row)) for row in rows), default=len(cells))
    return 2 * values < below or not values
