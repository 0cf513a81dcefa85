"""Cells to times. Times with a zone become UTC; others stay as written."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from nidsmith.io.cells.numbers import to_numbers
from nidsmith.io.chunk import SAMPLE_ROWS
from nidsmith.io.columns.catalog import Format

TIME = pl.Datetime("us")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?i:({'|'.join(_MONTHS)}))[a-z]*\.?"
_DAY_THEN_MONTH, _MONTH_THEN_DAY = (
    rf"^\s*(\d\d?)[ -]{_MONTH}[ -](\d{{4}})",
    rf"^\s*{_MONTH} +(\d\d?),? (\d{{4}}),?",
)
TIME_PATTERN = (
    r"^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([T ]|$)"
    rf"|{_DAY_THEN_MONTH}|{_MONTH_THEN_DAY}"
)
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -][A-Za-z]{3,9}\.?[ -]\d{4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
_TIME_OF_DAY = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?(Z|[+-]\d\d:?\d\d)?"
_PARTS = (
    r"^\s*(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?"
    r"\s*(?i:([ap])m)?\s*(?:Z|UTC|([+-]\d\d):?(\d\d)?)?\s*$"
)
_NAMES = ["first", "second", "third", "hour", "minute", "seconds", "fraction", "half", "zone", "zone_minutes"]
_DAYS_TO_1970 = 25_569
# Office hours: on a clock without AM or PM, 1 to 7 o'clock is the afternoon.
_LAST_AFTERNOON_HOUR = 7


@dataclass(frozen=True)
class Clock:
    """How one column writes times. `style` is a strptime format that is tried first, for speed."""

    decimal: str = "."
    day_first: bool = True
    afternoons: bool = False
    style: str | None = None
    in_days: bool = False

    def read(self, cells: pl.Series) -> pl.Series:
        """The times, null where a cell holds none."""
        if cells.dtype == TIME and cells.dtype.time_zone is None:  # type: ignore[attr-defined]
            return cells
        if not cells.count():
            return pl.Series(cells.name, dtype=TIME).clear(len(cells))
        if cells.dtype in (pl.Datetime, pl.Date):
            return cells.dt.epoch("us").cast(TIME)
        if cells.dtype.is_numeric() or self.style == "epoch":
            numbers = to_numbers(cells, self.decimal)[0].cast(pl.Float64)
            return _from_epoch(((numbers - _DAYS_TO_1970) * 86_400).round(3) if self.in_days else numbers)
        cells = cells.cast(pl.String)
        if self.style:
            times = cells.str.to_datetime(self.style, time_unit="us", strict=False, cache=False)
            if times.null_count() == cells.null_count():
                return times.dt.epoch("us").cast(TIME)
        distinct = cells.unique()
        return cells.replace_strict(distinct, self._from_parts(_parts(distinct)), return_dtype=TIME)

    def _from_parts(self, parts: pl.DataFrame) -> pl.Series:
        first, second, third, hour, half = map(pl.col, ("first", "second", "third", "hour", "half"))
        day, month = (first, second) if self.day_first else (second, first)
        year = pl.when(third < 70).then(third + 2000).when(third < 100).then(third + 1900).otherwise(third)
        iso = pl.when(first > 31).then(pl.format("{}-{}-{}", first, second, third))
        date = iso.otherwise(pl.format("{}-{}-{}", year, month, day)).str.to_date("%Y-%m-%d", strict=False)
        late = hour.is_between(1, _LAST_AFTERNOON_HOUR) & (first <= 31) & self.afternoons
        hours = pl.when(half.is_not_null()).then(hour % 12 + 12 * (half == "p")).otherwise(hour + 12 * late)
        minutes = hours * 60 + pl.col("minute") - pl.col("offset")
        micros = date.dt.epoch("us") + (minutes * 60 + pl.col("seconds")) * 1_000_000 + pl.col("fraction")
        return parts.select(micros.cast(TIME)).to_series()


def are_spreadsheet_days(numbers: pl.Series) -> bool:
    """Days with fractions, within five years between 1998 and 2040."""
    values = numbers.drop_nulls().to_numpy()
    return bool(
        len(values)
        and 36_000 < values.min() < values.max() < min(51_000, values.min() + 1800)
        and (values % 1).any()
    )


def days_lead(cells: pl.Series) -> bool | None:
    """Whether dates are written with the day before the month, if one of these shows it."""
    numbers = cells.cast(pl.String).str.extract_groups(r"^\s*(\d\d?)[-/.](\d\d?)[-/.]").struct.unnest()
    days, months = (numbers.cast(pl.Int8) > 12).select(pl.all().any()).row(0)
    return True if days else False if months else None


def time_columns(sample: pl.DataFrame, start: str, others: Sequence[str]) -> list[str]:
    """The start's column alone or, where that is half of it, those of its date and its time of day."""

    def holds(heading: str, pattern: str) -> bool:
        cells = sample.get_column(heading, default=pl.Series()).drop_nulls().head(9).cast(pl.String)
        return 2 * sum(bool(re.fullmatch(pattern, cell.strip())) for cell in cells) > len(cells)

    if not holds(start, f"{_DATE}|{_TIME_OF_DAY}"):
        return [start]
    date, clock = (next((h for h in (start, *others) if holds(h, p)), None) for p in (_DATE, _TIME_OF_DAY))
    return [date, clock] if date and clock else [start]


def find_clock(
    cells: pl.Series, decimal: str, known: Format, ask: Callable[[str, bool], bool | None] | None
) -> tuple[Clock, list[str]]:
    """The clock of some cells, and notes on what had to be assumed. `ask` is `days_lead` for all tables."""
    cells = cells.drop_nulls()
    if cells.dtype.is_temporal():
        return Clock(), []
    numbers = to_numbers(cells.head(SAMPLE_ROWS), decimal)[0]
    if numbers.count() > numbers.null_count():
        # Zeek's seconds are as small where a capture's clock began at 0.
        may_be_days = not known.log or known.one_way
        return Clock(decimal, style="epoch", in_days=may_be_days and are_spreadsheet_days(numbers)), []
    cells = cells.cast(pl.String)
    for style in (
        "%Y-%m-%d %H:%M:%S%.f",
        "%Y-%m-%dT%H:%M:%S%.f%#z",
        "%Y-%m-%dT%H:%M:%S%.f",
        "%Y/%m/%d %H:%M:%S%.f",
    ):
        if cells[0][:4].isdigit() and not cells.head(1).str.to_datetime(style, strict=False).has_nulls():
            return Clock(style=style), []
    parts = _parts(cells.unique()).filter(pl.col("first") <= 31)
    if parts.is_empty():
        return Clock(), []
    notes = []
    day_first = days_lead(cells.unique())
    if day_first is None and ask:
        day_first = ask(cells.name, not known.day_first)
    if day_first is None and not known.day_first:
        notes.append(
            f"Dates such as {cells[0]!r} in {cells.name!r} are read with the day first. "
            "If that is wrong, write them as year-month-day."
        )
    afternoons = (
        known.twelve_hour_clock and parts["half"].is_null().all() and parts["hour"].is_between(1, 12).all()
    )
    if afternoons:
        notes.append(
            f"{cells.name!r} has a 12-hour clock without AM or PM: 1:00 to 7:59 is read as the afternoon."
        )
    return Clock(decimal, day_first is not False, afternoons), notes


def _parts(cells: pl.Series) -> pl.DataFrame:
    if cells.str.contains(_MONTH).any():
        cells = cells.str.replace(_DAY_THEN_MONTH, "$3-$2-$1").str.replace(_MONTH_THEN_DAY, "$3-$1-$2")
        numbers = [str(index + 1) for index in range(12)]
        cells = cells.str.replace_many(_MONTHS, numbers, ascii_case_insensitive=True)
    groups = cells.str.extract_groups(_PARTS).struct.rename_fields(_NAMES).struct.unnest()
    zone_minutes = pl.col("zone").str.slice(0, 1) + pl.col("zone_minutes").fill_null("0")
    return groups.select(
        pl.col("first", "second", "third").cast(pl.Int64, strict=False),
        pl.col("hour", "minute", "seconds").cast(pl.Int64, strict=False).fill_null(0),
        pl.col("fraction").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64, strict=False).fill_null(0),
        pl.col("half").str.to_lowercase(),
        offset=(
            pl.col("zone").cast(pl.Int64, strict=False) * 60 + zone_minutes.cast(pl.Int64, strict=False)
        ).fill_null(0),
    )


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size."""
    size = pl.first().abs()
    scale = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0)
    micros = (pl.first() * scale.when(size < 1e20).then(1e-3)).round().cast(pl.Int64, strict=False)
    return numbers.to_frame().select(micros.cast(TIME)).to_series()
