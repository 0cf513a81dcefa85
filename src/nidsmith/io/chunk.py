"""Rows as a file holds them, before any column has a meaning."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.columns.catalog import known_formats
from nidsmith.io.limits import MAX_COLUMNS
from nidsmith.io.write import FORMULA_START

SAMPLE_ROWS = 2000
TOTAL_OR_UNITS = "a total or a row of units"
# What a byte that is not UTF-8 is read as.
GARBLED = "\ufffd"
NAME_THE_ENCODING = "Name the file's encoding, as in --encoding windows-1252, or save it as UTF-8"
TOTAL = (
    r"(?i)^\s*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|average|mean)\s*:?\s*$"
)


@dataclass(frozen=True)
class Chunk:
    """`indices` holds each row's line number or, where `unit` is "row", its row number."""

    frame: pl.DataFrame
    source: str
    indices: np.ndarray
    unit: str = "line"
    is_utf8: bool = True

    @staticmethod
    def empty(headings: Sequence[str], source: str) -> Chunk:
        return Chunk(pl.DataFrame(schema=dict.fromkeys(headings, pl.String)), source, np.empty(0, np.int64))

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.indices[row]:,}"

    def keep(self, mask: pl.Series) -> Chunk:
        return replace(self, frame=self.frame.filter(mask), indices=self.indices[mask.to_numpy()])


@dataclass
class ReadingNotes:
    """What reading left out or changed. With `lenient`, a malformed row is counted instead of raised."""

    lenient: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, str] = field(default_factory=dict)
    # By reason. Taking the notes does not reset it.
    left_out_rows: Counter[str] = field(default_factory=Counter)

    def count(self, what: str, number: int, first: str) -> None:
        self.counts[what] += number
        self.firsts.setdefault(what, first)

    def left_out(self, reason: str, number: int, first: str) -> None:
        self.count(f"Left out {{rows}}: {reason}", number, first)
        self.left_out_rows[reason] += number

    def malformed(self, where: str, fault: str, remedy: str, number: int = 1) -> None:
        if not self.lenient:
            raise InputError(f"{where}: {fault}. {remedy}.")
        self.left_out("malformed", number, f"{where}: {fault}")

    def add(self, other: ReadingNotes) -> None:
        for what, number in other.counts.items():
            self.count(what, number, other.firsts[what])
        self.left_out_rows += other.left_out_rows

    def sentence(self, what: str) -> str:
        rows = f"{self.counts[what]:,} row" + "s" * (self.counts[what] != 1)
        return f"{what.replace('{rows}', rows)} (first at {self.firsts[what]})."

    def take_notes(self) -> tuple[str, ...]:
        """Sentences on all that was counted since the last call."""
        notes = tuple(map(self.sentence, self.counts))
        self.counts.clear()
        self.firsts.clear()
        return notes


class InputTable(Protocol):
    """An open input. `written` maps the unique headings of its chunks to the input's own spelling."""

    name: str
    written: dict[str, str]
    sample: pl.DataFrame
    # JSON names its keys on each line, so a column may be absent from the sample and come later.
    keyed: bool

    def chunks(self, wanted: Sequence[str], numeric: Collection[str], tally: ReadingNotes) -> Iterator[Chunk]:
        """The rows, once. Columns in `numeric` may already be parsed as numbers."""


def count_lines(block: bytes, end: str = "\n") -> int:
    """Ten times as fast as bytes.count."""
    data, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(data[at : at + step] == ord(end))) for at in range(0, len(data), step))


def is_utf8(block: bytes) -> bool:
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False


def without_guard(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the text."""
    return text[1:] if text.startswith("'") and re.match(FORMULA_START, text) else text


def unique_headings(names: Sequence[str], source: str) -> dict[str, str]:
    """Trimmed, distinct headings, each with its spelling in the file."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Drop some.")
    written: dict[str, str] = {}
    for index, name in enumerate(map(without_guard, names)):
        base = name.strip() or f"Unnamed: {index}"
        if base == "*" or (base.startswith("^") and base.endswith("$")):  # polars reads these as patterns
            base = f"({base})"
        heading, repeat = base, 0
        while heading in written:
            repeat += 1
            heading = f"{base}.{repeat}"
        written[heading] = name
    return written


def default_headings(first_row: Sequence[object]) -> Sequence[str]:
    """Names for a table without a header: a known format's, if its width and its protocol column fit."""
    for known in known_formats():
        names = known.standard_headings(len(first_row)) or ()
        protocols = (cell for name, cell in zip(names, first_row, strict=False) if name.startswith("proto"))
        if any(isinstance(cell, str) and cell.strip()[:1].isalpha() for cell in protocols):
            return names
    return [f"column_{index + 1}" for index in range(len(first_row))]


def without_filler(chunk: Chunk, tally: ReadingNotes) -> Chunk:
    """Without rows of empty cells, rows that repeat the header, and totals."""
    frame = chunk.frame
    if frame.height and all(frame.null_count().row(0)):
        empty = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        chunk = leave_out(chunk, empty, "all cells are empty", tally)
    if all(dtype == pl.String for dtype in frame.dtypes):
        names = [name for name in frame.columns[:3] if not name.startswith("Unnamed: ")]
        same = [pl.col(name).str.strip_chars(" \ufeff").eq_missing(name) for name in names]
        if same:
            repeats = chunk.frame.select(pl.all_horizontal(same)).to_series()
            chunk = leave_out(chunk, repeats, "the header is repeated", tally)
    first = chunk.frame.to_series()
    if first.dtype == pl.String and any(frame.null_count().row(0)) and first.str.contains(TOTAL).any():
        is_total = pl.first().str.contains(TOTAL).fill_null(False) & pl.any_horizontal(pl.all().is_null())
        chunk = leave_out(chunk, chunk.frame.select(is_total).to_series(), TOTAL_OR_UNITS, tally)
    return chunk


def leave_out(chunk: Chunk, mask: pl.Series, reason: str, tally: ReadingNotes) -> Chunk:
    if not mask.any():
        return chunk
    tally.left_out(reason, int(mask.sum()), chunk.where(mask.arg_true()[0]))
    return chunk.keep(~mask)
