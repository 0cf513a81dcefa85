"""Lines of separated values: CSV, TSV, Zeek's tab-separated logs and ARFF."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.numbers import plain_numbers
from nidsmith.io.chunk import Chunk, ReadingNotes, count_lines, is_utf8, without_filler

_PIECE_BYTES = 1 << 18


@dataclass(frozen=True)
class Delimited:
    """Parses blocks of whole lines. The first `skip` lines of the file hold titles, header and units."""

    source: str
    written: dict[str, str]
    separator: str
    skip: int
    titles: int = 0
    has_units: bool = False
    # Narrow lines that the tool writes below its rows.
    footer: str | None = None
    quote: str | None = '"'
    comment: str = "#"
    nulls: tuple[str, ...] = ()
    # IoT-23 joins its label columns to Zeek's with three spaces.
    spaced_labels: bool = False
    # Columns that have held nothing but integers so far, which parse faster as such.
    whole: set[str] = field(default_factory=set)
    keyed = False

    def parse(
        self, block: bytes, line: int, wanted: Sequence[str], numeric: Collection[str], tally: ReadingNotes
    ) -> Chunk:
        """`line` is the number of the block's first line."""
        if self.spaced_labels:
            block = block.replace(b"   ", b"\t")
        # Zeek's last line would send its neighbours down the slow path.
        if (
            self.quote is None
            and (last := block.rfind(b"\n", 0, -1) + 1)
            and block.startswith(b"#close", last)
        ):
            block = block[:last]
        whole = self.whole.copy()
        frame = self._parse_regular(block, numeric, wanted, whole)
        if frame is None and whole and (frame := self._parse_regular(block, numeric, wanted)) is not None:
            changed = {c.name for c in frame if c.name in whole and not _fits_int32(c)}
            self.whole.difference_update(changed or whole)
        if frame is not None:
            return self._chunk(frame, line, tally)
        if is_utf8(block):
            return self._parse_in_pieces(block, line, numeric, tally)
        mended = block.decode(errors="replace").encode()
        return replace(self.parse(mended, line, wanted, numeric, tally), is_utf8=False)

    def _chunk(self, frame: pl.DataFrame, line: int, tally: ReadingNotes) -> Chunk:
        return without_filler(Chunk(frame, self.source, np.arange(line, line + frame.height)), tally)

    def _parse_in_pieces(
        self, block: bytes, line: int, numeric: Collection[str], tally: ReadingNotes
    ) -> Chunk:
        """So that one odd line slows down only its neighbours."""
        chunks = []
        for piece in self._pieces(block):
            frame = self._parse_regular(piece, numeric) if len(piece) < len(block) else None
            if frame is None and numeric:
                frame = self._parse_regular(piece, ())
            if frame is None:
                chunk = without_filler(self._parse_row_by_row(piece, line, tally), tally)
            else:
                chunk = self._chunk(frame, line, tally)
            plain = plain_numbers(chunk.frame, numeric)
            chunks.append(replace(chunk, frame=chunk.frame.cast(dict.fromkeys(plain, pl.Float64))))
            line += count_lines(piece)
        frame = pl.concat((chunk.frame for chunk in chunks), how="vertical_relaxed", rechunk=True)
        return Chunk(frame, self.source, np.concatenate([chunk.indices for chunk in chunks]))

    def _pieces(self, block: bytes) -> Iterator[bytes]:
        start = end = quotes = 0
        while after := block.find(b"\n", end + _PIECE_BYTES, -1) + 1:
            quotes += block.count(self.quote.encode(), end, after) if self.quote else 0
            end = after
            if quotes % 2 == 0:
                yield block[start:end]
                start = end
        yield block[start:]

    def _parse_regular(
        self, block: bytes, numeric: Collection[str], wanted: Sequence[str] = (), whole: Collection[str] = ()
    ) -> pl.DataFrame | None:
        """The block, if each of its lines is one row of the right width. Unwanted columns may be left out."""
        quoted = self.quote is not None and self.quote.encode() in block
        names = list(self.written)
        kept = set(names) if quoted or not wanted else {names[0], *wanted, names[-1]}
        places = [index for index, name in enumerate(names) if name in kept]
        is_narrowed = len(places) < len(names)
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                columns=places if is_narrowed else None,
                separator=self.separator,
                quote_char=self.quote,
                schema={
                    n: pl.Int32 if n in whole else pl.Float64 if n in numeric else pl.String for n in names
                },
                null_values=list(self.nulls) or None,
            )
        except pl.exceptions.PolarsError:
            return None
        if quoted and frame.height != count_lines(block):
            return None
        # polars pads a short row with nulls and, if it skips columns, overlooks a long one. A count of
        # separators finds either, but not both.
        may_be_short = frame.to_series(-1).has_nulls()
        if may_be_short and is_narrowed:
            return self._parse_regular(block, numeric)
        if may_be_short or is_narrowed:
            bare = b"".join(block.split(str(self.quote).encode())[::2]) if quoted else block
            if count_lines(bare, self.separator) != frame.height * (len(names) - 1):
                return None
        return frame

    def _parse_row_by_row(self, block: bytes, line: int, tally: ReadingNotes) -> Chunk:
        width, rows, indices = len(self.written), [], []
        last = block.count(b"\n") if not block.endswith(b"\n") else -1
        for offset, cells in split_records(block.decode(errors="replace"), self.separator, self.quote):
            where = f"{self.source}, line {line + offset:,}"
            if cells is None:
                tally.malformed(where, "a quote is not closed, or text follows it", "Mend or remove the line")
            elif not any(cell.strip() for cell in cells):
                tally.left_out("all cells are empty", 1, where)
            elif cells[0] == "#fields" and cells[1:] != list(self.written.values()):
                raise InputError(f"{where}: the log's fields change here. Split the file at this line.")
            elif len(cells) != width and (cells[0].startswith(self.comment) or self._is_footer(cells)):
                continue
            elif len(cells) >= width and not any(cells[width:]):
                rows.append([None if not cell or cell in self.nulls else cell for cell in cells[:width]])
                indices.append(line + offset)
            elif offset == last and len(cells) < width:
                tally.left_out("the last line is cut off", 1, where)
            else:
                fault = f"found {len(cells)} cells where the table has {width} columns"
                tally.malformed(
                    where, fault, f"Mend or remove the line, and quote cells that hold {self.separator!r}"
                )
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.written, pl.String), orient="row")
        return Chunk(frame, self.source, np.array(indices, dtype=np.int64))

    def _is_footer(self, cells: list[str]) -> bool:
        return bool(self.footer and re.fullmatch(self.footer, self.separator.join(cells)))


def _fits_int32(numbers: pl.Series) -> bool:
    return bool(numbers.cast(pl.Int32, strict=False).eq_missing(numbers).all())


def split_records(text: str, separator: str, quote: str | None) -> Iterator[tuple[int, list[str] | None]]:
    """Each record with the offset of its first line. A record that cannot be split is None."""
    lines, start = re.findall(r"[^\n]*\n|[^\n]+", text), 0
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(
            rest, delimiter=separator, quotechar=quote, quoting=quoting, skipinitialspace=True, strict=True
        )
        offset = start
        try:
            for cells in reader:
                yield offset, cells
                offset = start + reader.line_num
        except csv.Error:
            yield offset, None
        # A quote that is never closed has swallowed the next lines, which are read again.
        start = offset + 1
