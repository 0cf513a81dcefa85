"""A schema for a table that matches no known format, from its headings and a sample of its rows."""

import re
from dataclasses import replace

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.labels import CLEAR_BENIGN_WORDS, Labeller, find_benign
from nidsmith.io.cells.names import as_names, tidy
from nidsmith.io.cells.numbers import MISSING, decimal_mark, to_numbers
from nidsmith.io.cells.times import TIME_PATTERN, are_spreadsheet_days
from nidsmith.io.columns.catalog import any_table, find, key
from nidsmith.io.columns.recognise import named_columns
from nidsmith.io.limits import MAX_CATEGORIES
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.layout import Column, Layout, Role

_ADDRESS = (
    r"(?i)^\s*(\d{1,3}(\.\d{1,3}){3}([:/]\d+)?"
    r"|[0-9a-f]*::[0-9a-f:.]*|([0-9a-f]{1,4}[:-]){5,7}[0-9a-f]{1,4})\s*$"
)
_ADDRESSES = "it holds addresses"
_ENDS = {"src_ip": ("client", "source", "src", "orig"), "dst_ip": ("server", "dest", "dst", "resp")}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid|ip|mac|addr|address))$|[a-z](Id|ID|IP)$")
_LABEL_NAME = re.compile(
    r"(?i)(^|[\W_])(label(s|led)?|attack(_?(cat|type|name))?|sub_?category)"
    r"([\W_]?\d*|[\W_](id|code|name|num|enc|encoded|bin|binary|multi))$"
)
_LENGTH_NAME = re.compile(r"(?i)dur|elapsed|length|delta|rtt|latency|delay|idle|interval|span|(^|_)(age|iat)")
_AMOUNT_NAME = re.compile(
    r"(?i)rate|(^|[\W_])per[\W_]|/s|[bp]ps|byte|bit|size|speed|through|bandw|load|volume"
)
_TIME_NAME = re.compile(r"(?i)time|date|epoch|seen|start|end|first|last|(^|[\W_])(ts?|at|when)($|[\W_])")
# Below this many rows, a column can look like an identifier or like the label by chance.
_FEW_ROWS = 20
FEW_VALUES = 64
# Not "normal", which may as well be a state or a priority.
_ONLY_IN_LABELS = ("benign", "benigntraffic", "normaltraffic")


def infer(
    sample: pl.DataFrame, source: str, label: str | None, benign: list[str]
) -> tuple[Schema, Layout, list[str]]:
    """The schema, the columns' roles, and notes on the columns that their values kept from being features."""
    columns = named_columns(sample.columns, any_table())
    decimal = decimal_mark((sample[h] for h in sample.columns if h not in columns), source)
    # A column of measurements may be called y or target by chance.
    for heading in find(columns, any_table().label):
        if _is_measured(sample[heading]):
            del columns[heading]
    label, verdict = (label, None) if label else _find_labels(sample, find(columns, any_table().label))
    layout, classes, notes = Layout(), None, []
    if label:
        found = benign[0] if benign else find_benign(sample[label]) or layout.benign
        layout = Layout(benign=found, classes=dict.fromkeys(benign, found))
        classes, _ = Labeller(any_table(), layout).read(sample[label], sample[verdict] if verdict else None)
        columns[label] = Column(label, "label")
        if not benign and key(found) not in CLEAR_BENIGN_WORDS:
            notes.append(f"The label {found!r} is taken as benign. If another is, name it with --benign.")
    features = []
    for cells in (cells for cells in sample if cells.name != label):
        heading, values = cells.name, _values(cells, decimal)
        role, reason = (columns[heading].role, "") if heading in columns else _role_by_content(values)
        # Features are not held against the labels here, where test rows are still among them.
        if classes is not None and (role == "ignored" or heading == verdict):
            verdicts = _verdicts(as_names(cells), classes != layout.benign)
            if verdicts or heading == verdict:
                role, reason = "verdict" if heading == verdict else "ignored", "it is a second label"
                columns[heading] = Column(heading, role, verdicts=verdicts)
        if reason:
            notes.append(f"{heading!r} is not a feature: {reason}.")
        name = heading if role == "feature" else _end_named(heading, columns) if reason == _ADDRESSES else ""
        columns.setdefault(heading, Column(heading, role, name))
        if role == "feature":
            features.append(_feature(values))
    if not features:
        raise InputError(" ".join([f"{source} has no features.", *notes, "Name some with --schema."]))
    ordered = tuple(columns[heading] for heading in sample.columns)
    return Schema(UNKNOWN_METER, tuple(features)), replace(layout, columns=ordered), notes


def _end_named(heading: str, columns: dict[str, Column]) -> str:
    """Which end of a flow a column of addresses is, if its heading says so and that end is not taken."""
    free = _ENDS.keys() - {column.name for column in columns.values()}
    return next((end for end in free if key(heading).startswith(_ENDS[end])), "")


def _find_labels(sample: pl.DataFrame, named: list[str]) -> tuple[str | None, str | None]:
    """The label column and, where that refines a column of two values, the coarser one."""
    few = [cells.name for cells in sample if cells.head(500).n_unique() <= FEW_VALUES]
    named = [h for h in named if sample[h].count()] or named or list(filter(_LABEL_NAME.search, few))
    texts = (h for h in reversed(few) if not sample[h].dtype.is_numeric())
    worded = [h for h in texts if key(find_benign(sample[h]) or "") in CLEAR_BENIGN_WORDS]
    if not named:
        return next(iter(worded), None), None
    coarse = sample[named[0]].drop_nulls()
    if coarse.n_unique() == 2 and find_benign(coarse):
        for finer in (h for h in (*named, *find(worded, ["category", "type"]), *worded) if h != coarse.name):
            pairs = sample.select(finer, coarse.name).drop_nulls(coarse.name).n_unique()
            if 2 < sample[finer].n_unique() == pairs <= FEW_VALUES:
                return finer, coarse.name
    return coarse.name, None


def _is_measured(cells: pl.Series) -> bool:
    values = _values(cells, ".").drop_nulls()
    return values.dtype == pl.Float64 and (values.n_unique() > FEW_VALUES or not _is_whole(values))


def _values(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers, if the other cells look like strays, which reading will then name. Otherwise text."""
    if cells.dtype in (pl.String, pl.Time) and _are_times_of_day(cells):
        return _texts(cells.cast(pl.String))
    numbers, bad = to_numbers(cells, decimal)
    strays = 0.5 if numbers.n_unique() > FEW_VALUES else 0.05
    if bad is None or bad.sum() <= strays * cells.count():
        return numbers.cast(pl.Float64).fill_nan(None)
    return _texts(cells)


def _are_times_of_day(cells: pl.Series) -> bool:
    """Lengths of time are written alike, but are named as such, or are mostly short and in no order."""
    texts = cells.drop_nulls().cast(pl.String)
    if not _mostly(texts, r"^\s*\d\d?:\d\d") or _LENGTH_NAME.search(cells.name):
        return False
    return not _mostly(texts, r"^\s*00?:0") or _mostly_rises(texts)


def _mostly_rises(values: pl.Series) -> bool:
    return bool((values[1:] >= values[:-1]).sum() > 0.8 * (len(values) - 1))


def _texts(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_temporal():
        return cells
    texts = cells.cast(pl.String).str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _role_by_content(column: pl.Series) -> tuple[Role, str]:
    values = column.drop_nulls()
    rows, distinct = len(values), values.n_unique()
    if not rows:
        return "ignored", "it is empty"
    if values.dtype.is_temporal() or (values.dtype == pl.String and _mostly(values, TIME_PATTERN)):
        return "time", ""
    if _LABEL_NAME.search(column.name) and distinct <= FEW_VALUES:
        return "ignored", "it is named like a second label"
    if values.dtype == pl.String:
        if distinct <= FEW_VALUES and key(find_benign(values) or "") in _ONLY_IN_LABELS:
            return "ignored", "it holds labels"
        if _mostly(values, _ADDRESS):
            return "identifier", _ADDRESSES
        if _mostly(values, r"^\d\d?:\d\d"):
            return "ignored", "it holds times of day"
        if distinct > max(_FEW_ROWS, rows / 2) or distinct > MAX_CATEGORIES:
            return "identifier", f"it has {distinct:,} different texts, such as {values[0]!r:.40}"
    elif _is_epoch(values):
        return "time", "it holds times"
    elif _numbers_rows(values):
        return "identifier", "it numbers the rows"
    if _ID_NAME.search(column.name) and distinct > 2 and (values.dtype == pl.String or _is_whole(values)):
        return "identifier", "it is named like an identifier"
    return "feature", ""


def _mostly(texts: pl.Series, pattern: str) -> bool:
    return 2 * texts.head(5000).str.contains(pattern).sum() > min(len(texts), 5000)


def _is_whole(numbers: pl.Series) -> bool:
    return bool((numbers == numbers.round()).all())


def _is_epoch(numbers: pl.Series) -> bool:
    """All within five years, between 1998 and 2040: in seconds to nanoseconds, or in a spreadsheet's days."""
    low, high = numbers.to_numpy().min(), numbers.to_numpy().max()
    is_named = bool(_TIME_NAME.search(numbers.name))
    if _AMOUNT_NAME.search(numbers.name) and not is_named:
        return False
    # A busy gigabit link has rates in the range of 1998 to 2004, so those years take a second sign.
    earliest = 0.9e9 if is_named or _mostly_rises(numbers) else 1.1e9
    return are_spreadsheet_days(numbers) or any(
        earliest < low / unit < high / unit < min(2.2e9, low / unit + 1.6e8) for unit in (1, 1e3, 1e6, 1e9)
    )


def _numbers_rows(numbers: pl.Series) -> bool:
    """Whole numbers that only rise, or that repeat far less than measurements in so narrow a range would."""
    rows, distinct = len(numbers), numbers.n_unique()
    if rows < _FEW_ROWS or not _is_whole(numbers):
        return False
    if (numbers.diff() > 0).sum() >= 0.98 * (rows - 1):
        return True
    by_chance = rows * rows / (2 * (numbers.to_numpy().max() - numbers.to_numpy().min() + 1))
    return bool(distinct > 0.95 * rows and rows - distinct < (by_chance - 10) / 10)


def _verdicts(names: pl.Series, is_attack: pl.Series) -> tuple[str, ...]:
    """The value of all benign rows and the value of all attacks, if the column is no more than that."""
    if len(names) < _FEW_ROWS or names.head(500).n_unique() > 3:
        return ()
    sides = [names.filter(mask).unique().to_list() for mask in (~is_attack, is_attack)]
    return (
        (tidy(sides[0][0]), tidy(sides[1][0]))
        if all(len(s) == 1 and s[0] for s in sides) and sides[0] != sides[1]
        else ()
    )


def _feature(column: pl.Series) -> Feature:
    name = column.name
    if column.dtype == pl.String:
        return Feature(name, "category")
    values = column.filter(column.is_finite())
    low = None if (values < 0).any() else 0.0
    if not _is_whole(values):
        return Feature(name, low=low)
    for endpoint, high in (("dst_port", 65535.0), ("protocol", 255.0)):
        if find([name], any_table().endpoints[endpoint]):
            return Feature(name, "code", low=low, high=None if (values > high).any() else high)
    is_binary = values.n_unique() == 2 and values.is_in([0.0, 1.0]).all()
    return Feature(name, "binary") if is_binary else Feature(name, "count", low=low)
