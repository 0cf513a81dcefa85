"""Finding the separator and the header in the first lines of a file."""

import re
from collections import Counter
from dataclasses import replace

from nidsmith.errors import InputError
from nidsmith.io.cells.numbers import MISSING, looks_like_value
from nidsmith.io.chunk import default_headings, unique_headings
from nidsmith.io.text.delimited import Delimited, split_records

_SEPARATORS = ",\t;| "
_HEAD_LINES = 60
_ROWS_BELOW = 10
_NFDUMP_FOOTER = r"Summary.*|No match.*|flows,bytes,.*|\d+(,\d+){5}"


def sniff_delimited(head: bytes, source: str) -> Delimited:
    """Fails if the lines have no separator."""
    text = head.decode(errors="replace")
    if fields := re.search(r"^#fields\t(.*?)\r?$", text, re.M):
        names = fields[1].replace("   ", "\t").split("\t")
        skip = len(re.findall("\n", re.match(r"(?:[ \t]*#.*\n|[ \t\r]*\n)*", text)[0]))  # type: ignore[index]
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
    lines = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    if not text.startswith(("ts,te,td,sa,da,", "firstSeen,")):
        return _sniff_plain("\n".join(lines), source)
    rows = ("" if re.fullmatch(_NFDUMP_FOOTER, line.rstrip()) else line for line in lines)
    return replace(_sniff_plain("\n".join(rows), source), footer=_NFDUMP_FOOTER)


def _sniff_plain(text: str, source: str) -> Delimited:
    splits = []
    for separator in _SEPARATORS:
        records = [(n, cells) for n, cells in split_records(text, separator, '"') if cells and any(cells)]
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
        unquoted = re.sub(r'"[^"]*"', '"', text.split("\n")[offset]).split(separator)
        indents = [len(name) - len(name.lstrip(" ")) for name in unquoted]
        names = (
            [" " * n + c for n, c in zip(indents, cells, strict=True)]
            if len(indents) == len(cells)
            else cells
        )
        has_units = _starts_with_units([row for _, row in records[first + 1 :]])
        skip = records[first + 1][0] + 1 if has_units else skip
        return Delimited(source, unique_headings(names, source), separator, skip, first, has_units)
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
    below = max((sum(map(looks_like_value, row)) for row in rows[:_ROWS_BELOW]), default=len(cells))
    return 2 * values < below or not values


def _starts_with_units(rows: list[list[str]]) -> bool:
    """Whether the first row has no value, and has words above numbers or nothing at all."""
    if len(rows) < 2 or any(map(looks_like_value, rows[0])):
        return False
    filled = [cell.strip().lower() not in (*MISSING, "inf", "infinity") for cell in rows[0]]
    above_values = [
        is_filled for is_filled, below in zip(filled, rows[1], strict=False) if looks_like_value(below)
    ]
    return bool(above_values) and (
        2 * sum(above_values) > min(len(above_values), 2) or sum(filled) == sum(above_values)
    )
