"""Which known format a table has, and what that format calls each column."""

import re
from collections.abc import Iterable

import polars as pl

from nidsmith.io.cells.numbers import to_numbers
from nidsmith.io.chunk import InputTable
from nidsmith.io.columns.catalog import Format, find, key, known_formats
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.layout import Column

# A selection of a meter's columns is recognised from this many; fewer could share their names by chance.
_ENOUGH_FEATURES = 12
_ENOUGH_WITH_MARKS = 8
RESCALED = "its counts are fractions, as in a table that was scaled or normalised"


def recognise(table: InputTable, expected_meter: str | None = None) -> Format | None:
    """The first format that headings and values prove. Where they prove none, the expected one may fit."""
    possible = [known for known in known_formats() if _has_columns(table, known, expected_meter)]
    for known in possible:
        if (not known.marks or find(table.written, known.marks)) and _has_values(table, known):
            return known
    fitting = [known for known in possible if known.meter == expected_meter]
    plain = [known for known in fitting or possible if fitting or not known.marks]
    return plain[-1] if plain else None


def is_rescaled(table: InputTable, known: Format) -> bool:
    """Whether most of the first values that should count packets or bytes are not whole."""
    features = builtin_schema(known.meter).features
    counts = {f.name for f in features if f.kind == "count" and f.unit in ("packets", "bytes")}
    headings = [heading for heading in table.written if known.feature_of.get(key(heading)) in counts]
    if not headings:
        return False
    values = pl.concat([_numbers(table.sample[heading].head(200)) for heading in headings[:4]]).drop_nulls()
    return 2 * (values % 1 != 0).sum() > (values != 0).sum()


def named_columns(headings: Iterable[str], known: Format) -> dict[str, Column]:
    """The columns that the format knows by name. Label columns are left to the caller, as ignored."""
    headings = list(dict.fromkeys(headings))
    columns: dict[str, Column] = {}
    taken = set()
    for heading in headings:
        repeated = re.sub(r"(\.\d+|_duplicated_\d+)$", "", heading)
        name = known.feature_of.get(key(heading)) or known.feature_of.get(key(repeated))
        if name:
            columns[heading] = Column(
                heading, "copy" if name in taken else "feature", name, known.scales.get(name, 1.0)
            )
            taken.add(name)
    for name, spellings in known.identifiers.items():
        for index, heading in enumerate(find(headings, spellings)):
            columns.setdefault(heading, Column(heading, "identifier", "" if index else name))
    for heading in headings:
        if re.fullmatch(r"Unnamed: 0(\.\d+)?|__index_level_\d+__", heading):
            columns[heading] = Column(heading, "identifier")
    for heading in find(headings, known.time):
        columns.setdefault(heading, Column(heading, "time"))
    for heading in find(headings, [*known.ignored, *known.label, *known.only, *known.alternatives.values()]):
        columns.setdefault(heading, Column(heading, "ignored"))
    return columns


def computed_columns(headings: Iterable[str], known: Format) -> list[str]:
    """The spans of time that the format works out from two of these columns."""
    return [heading for heading, span in known.spans.items() if len(find(headings, span)) == len(span)]


def _has_columns(table: InputTable, known: Format, expected_meter: str | None) -> bool:
    is_marked = bool(find(table.written, known.marks))
    if known.one_way and not (is_marked and _has_ends(table, known)):
        return False  # any table may have names as plain as packets and bytes
    if known.log and table.keyed:
        return is_marked or (known.meter == expected_meter and bool(find(table.written, known.only)))
    features = len({known.feature_of.get(key(heading)) for heading in table.written} - {None})
    enough = min(_ENOUGH_WITH_MARKS if is_marked else _ENOUGH_FEATURES, len(known.feature_names) / 2)
    if features < enough:
        return False
    return known.log or features >= 2 * (len(table.written) - len(named_columns(table.written, known)))


def _has_ends(table: InputTable, known: Format) -> bool:
    return bool(find(table.written, [*known.identifiers["src_ip"], *known.alternatives.values()]))


def _has_values(table: InputTable, known: Format) -> bool:
    for condition, least_share in ((known.most_rows, 0.6), (known.some_rows, 0.05)):
        if not condition:
            continue
        test = pl.sql_expr(condition)
        heading_of = {known.feature_of.get(key(heading)): heading for heading in table.written}
        names = set(test.meta.root_names())
        if not names <= heading_of.keys():
            return False
        numbers = pl.DataFrame({name: _numbers(table.sample[heading_of[name]]) for name in names})
        if (numbers.select(test.mean()).item() or 0) < least_share:
            return False
    return True


def _numbers(cells: pl.Series) -> pl.Series:
    """Under either decimal mark, which is not known yet."""
    numbers, bad = to_numbers(cells)
    numbers = numbers.cast(pl.Float64)
    if bad is not None:
        numbers = to_numbers(cells, ",")[0].fill_null(numbers)
    return numbers.set(~numbers.is_finite().fill_null(False), None)
