"""Cells to numbers."""

import re
from collections.abc import Iterable

import polars as pl

from nidsmith.errors import InputError

MISSING = ["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "(empty)", "<na>", "\\n"]
_WORDS = {"true": "1", "false": "0", "t": "1", "f": "0", "yes": "1", "no": "0", "∞": "inf", "-∞": "-inf"}
# A length of time, as spreadsheets and pandas write it. It is read as seconds.
_CLOCK = r"^(?:([0-9]+) days?\.? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(%s\d{3})+(%s\d*)?$"


def looks_like_value(cell: str) -> bool:
    """Whether a cell is a number, an address or a time rather than a heading."""
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,:/ T+-]*([eE][-+]?\d+)?Z?", cell.strip()))


def decimal_mark(columns: Iterable[pl.Series], source: str) -> str:
    """The decimal mark of these columns. Fails if their only commas could also group thousands."""
    columns = list(columns)
    texts = [column for column in columns if column.dtype == pl.String]
    cells = pl.concat(texts).str.strip_chars().drop_nulls() if texts else pl.Series(dtype=pl.String)
    commas = cells.filter(cells.str.contains(r"^[+-]?[\d. \u00a0\u202f']*\d,[\d,.]+([eE][+-]?\d+)?$"))
    if commas.is_empty():
        return "."
    points = cells.filter(cells.str.contains(r"^[+-]?[\d,]*\.\d+([eE][+-]?\d+)?$"))
    grouped_twice = commas.str.contains(",.*,")
    for_point = int(grouped_twice.sum()) + int((~points.str.contains(_GROUPED % (r"\.", ","))).sum())
    for_point += sum(bool((column % 1 > 0).any()) for column in columns if column.dtype.is_float())
    for_comma = (~commas.str.contains(_GROUPED % (",", r"\.")) & ~grouped_twice).sum()
    if not for_point and not for_comma:
        raise InputError(
            f"{source}: the comma in {commas[0]!r} may be a decimal mark or may group thousands. "
            "Save the table with decimal points and no grouping."
        )
    return "," if for_comma > for_point else "."


def to_numbers(cells: pl.Series, decimal: str = ".") -> tuple[pl.Series, pl.Series | None]:
    """The cells as numbers and, if some hold neither a number nor a missing value, a mask of those."""
    if cells.dtype.is_float() or cells.dtype.is_integer():
        return cells, None
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64), None
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6, None
    cells = cells.cast(pl.String)
    if decimal == "," and not cells.str.contains(",", literal=True).any():
        # Spreadsheets leave a column as it was if they took it for text.
        points = cells.filter(cells.str.contains(".", literal=True))
        decimal = "," if points.str.contains(_GROUPED % (r"\.", ",")).all() and len(points) else "."
    if decimal == ".":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers, None
    text = pl.first().str.strip_chars().str.to_lowercase().str.replace("\u2212", "-", literal=True)
    group = r"[, \u00a0\u202f'\u2019]" if decimal == "." else r"[. \u00a0\u202f'\u2019]"
    grouped = text.str.contains(_GROUPED % (group, re.escape(decimal)))
    plain = pl.when(grouped).then(text.str.replace_all(group, "")).otherwise(text)
    if decimal == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    hexadecimal = text.str.extract("^0x([0-9a-f]+)$").str.to_integer(base=16, strict=False)
    number = plain.replace(_WORDS).cast(pl.Float64, strict=False).fill_null(hexadecimal)
    if cells.str.contains(":", literal=True).any():
        parts = text.str.replace(",", ".").str.extract_groups(_CLOCK).struct
        days, hours, minutes, seconds = (parts[index].cast(pl.Float64) for index in range(4))
        number = number.fill_null((((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds).round(9))
    parsed = cells.to_frame().select(
        number=number, bad=(number.is_null() & ~text.is_in(MISSING)).fill_null(False)
    )
    return parsed["number"].alias(cells.name), parsed["bad"] if parsed["bad"].any() else None


def plain_numbers(
    sample: pl.DataFrame, headings: Iterable[str], dtype: type[pl.DataType] = pl.Float64
) -> set[str]:
    """The text columns whose cells are all plain numbers or empty."""
    texts = sample.select(h for h in headings if h in sample and sample[h].dtype == pl.String)
    numbers = texts.cast(dtype, strict=False)
    return {a.name for a, b in zip(texts, numbers, strict=True) if a.null_count() == b.null_count()}
