"""The role of each column of one table, given the features that are wanted from it."""

from dataclasses import dataclass, replace

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.labels import find_benign
from nidsmith.io.cells.names import as_names
from nidsmith.io.cells.numbers import MISSING
from nidsmith.io.chunk import GARBLED, NAME_THE_ENCODING, InputTable
from nidsmith.io.columns.catalog import Format, any_table, find, formats_of, key
from nidsmith.io.columns.describe import Description, no_label_column
from nidsmith.io.columns.recognise import RESCALED, computed_columns, is_rescaled, named_columns, recognise
from nidsmith.io.columns.schema_file import DECLARED
from nidsmith.io.options import ReadOptions
from nidsmith.phrases import listing
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.layout import Column, Layout

START = "@start"
_ROWS_TO_CALL_EMPTY = 10


@dataclass(frozen=True)
class Plan:
    format: Format
    schema: Schema
    layout: Layout
    notes: tuple[str, ...]


def make_plan(table: InputTable, wanted: Description, options: ReadOptions) -> Plan:
    """Fails if another meter wrote the table, or if it lacks features."""
    schema, given = wanted.schema, wanted.layout
    if not options.encoding and (garbled := [h for h in table.written if GARBLED in h]):
        raise InputError(f"{table.name}: the heading {garbled[0]!r:.60} is not UTF-8. {NAME_THE_ENCODING}.")
    known, recognised = _format_of(table, wanted)
    headings = _headings(table, known) if recognised else list(table.written)
    columns = named_columns(headings, known)
    is_declared = given is not None and given.format in (DECLARED, any_table().name)
    if given and is_declared:
        _declare(columns, headings, given)
    notes = _choose_labels(columns, table, known, wanted, options)
    _choose_features(columns, headings, table, wanted)
    times = find(headings, known.time) + [heading for heading in headings if heading in columns]
    start = next((h for h in times if columns[h].name == START), None) or next(
        (h for h in times if columns[h].role == "time"), None
    )
    if start:
        columns[start] = Column(start, "time", START)
    if known.log and table.keyed and (known.one_way or find(headings, known.only)):
        headings = [heading for heading in headings if heading in columns]  # the rest belongs to other events
    if (unknown := [h for h in headings if h not in columns]) and not wanted.for_model:
        whose = wanted.owner if is_declared else known.title
        notes.append(f"Not features, because {whose} does not list them: {listing(unknown, 20)}.")
    ordered = [columns.get(heading) or Column(heading, "ignored") for heading in headings]
    if options.remembered and not known.log:
        _require_filled(table, ordered, options.remembered)
    spelt = (
        replace(c, written=w) if (w := table.written.get(c.heading, c.heading)) != c.heading else c
        for c in ordered
    )
    benign, classes = _benign(table, known, ordered, wanted, options)
    name = given.format if given and is_declared else known.name
    return Plan(known, schema, Layout(name, tuple(spelt), benign, classes), tuple(notes))


def _format_of(table: InputTable, wanted: Description) -> tuple[Format, bool]:
    meter = wanted.schema.meter
    own = formats_of(meter)
    if meter == UNKNOWN_METER or not own:
        return any_table(), False
    found = recognise(table, meter)
    if found and not wanted.vouched and is_rescaled(table, found):
        raise InputError(
            f"{table.name} does not fit {wanted.owner}: {RESCALED}. Give the meter's own values."
        )
    if found and found.meter == meter:
        return found, True
    if found and not wanted.vouched:
        theirs, ours = (next(k for k in formats_of(name) if k.measures) for name in (found.meter, meter))
        remedy = f"{ours.remedy}, or train" if ours.remedy else "Train"
        raise InputError(
            f"{table.name} comes from the meter {found.meter} ({found.title}), but {wanted.owner} has the "
            f"features of the meter {meter}. Even columns with the same name differ: {found.meter} "
            f"{theirs.measures}; {meter} {ours.measures}. {remedy} a model on flows from {found.meter} alone."
        )
    return own[-1], False


def _headings(table: InputTable, known: Format) -> list[str]:
    """With the columns that the format computes, and those that a log's first lines may happen to lack."""
    headings = list(table.written)
    is_open = known.log and table.keyed
    present = {known.feature_of.get(key(heading)) for heading in headings}
    absent = [name for name in (known.feature_names if is_open else known.optional) if name not in present]
    expected = [known.features.get(name, [name])[0] for name in absent]
    if is_open and (find(headings, known.only) or not find(headings, known.needs)):
        expected += [h for span in known.spans.values() for h in span] + list(known.always)
        expected += known.alternatives.values()
    expected += [h for h in computed_columns(headings, known) if known.feature_of[key(h)] not in present]
    return headings + [heading for heading in dict.fromkeys(expected) if not find(headings, [heading])]


def _require_filled(table: InputTable, columns: list[Column], trained: Layout) -> None:
    """Trees would take some branch for every empty cell, and give verdicts that mean nothing."""
    filled = {column.name for column in trained.columns if column.filled}
    features = (c.heading for c in columns if c.role == "feature" and c.name in filled)
    empty = [heading for heading in features if heading in table.sample and _is_blank(table.sample[heading])]
    if empty and table.sample.height >= _ROWS_TO_CALL_EMPTY:
        raise InputError(
            f"{table.name} has no values for {listing(empty, 20)} in its first {table.sample.height:,} rows, "
            "but every row that trained the model had them. Fill these columns, or train without them."
        )


def _is_blank(cells: pl.Series) -> bool:
    return all(
        as_names(part).str.strip_chars().str.to_lowercase().is_in(MISSING).all()
        for part in (cells[:1], cells)
    )


def _declare(columns: dict[str, Column], headings: list[str], given: Layout) -> None:
    """Lay the given roles over those found by name. An exact heading wins over a near one."""
    exact = {column.heading for column in given.columns} & set(headings)
    others = [heading for heading in headings if heading not in exact]
    declared = {}
    for column in given.columns:
        for heading in [column.heading] if column.heading in exact else find(others, [column.heading]):
            declared[heading] = replace(column, heading=heading, written=None)
    names = {column.name for column in declared.values() if column.role == "feature"}
    for heading, column in columns.items():
        if column.role == "feature" and column.name in names:
            columns[heading] = Column(heading, "ignored")
    columns.update(declared)


def _choose_labels(
    columns: dict[str, Column], table: InputTable, known: Format, wanted: Description, options: ReadOptions
) -> list[str]:
    given = [column.heading for column in wanted.layout.with_role("label")] if wanted.layout else []
    free = [
        h
        for h in table.written
        if h not in wanted.schema.index and (h not in columns or columns[h].role != "feature")
    ]
    if options.label:
        found = find(table.written, [options.label])
        if not found and not wanted.for_model:
            raise InputError(no_label_column(table, options.label))
    else:
        may_guess = wanted.for_model or wanted.layout is None or wanted.layout.format != DECLARED
        found = find(free, [*given, *(known.label if may_guess else ())])
    for heading, column in columns.items():
        if column.role == "label" or (column.role == "verdict" and options.label):
            columns[heading] = replace(column, role="ignored")
    if not found:
        return [no_label_column(table, options.label)] if options.label else []
    columns[found[0]] = Column(found[0], "label")
    if find(found[:1], known.label):
        for heading in find([h for h in free if h != found[0]], known.verdict):
            columns[heading] = Column(heading, "verdict", verdicts=tuple(known.verdicts))
    return []


def _choose_features(
    columns: dict[str, Column], headings: list[str], table: InputTable, wanted: Description
) -> None:
    schema = wanted.schema
    for heading, column in columns.items():
        if column.role in ("feature", "copy") and column.name not in schema.index:
            is_endpoint = column.name in ("dst_port", "protocol")
            columns[heading] = (
                Column(heading, "identifier", column.name) if is_endpoint else Column(heading, "ignored")
            )
    present = {column.name for column in columns.values() if column.role == "feature"}
    missing = []
    for name in (name for name in schema.names if name not in present):
        free = [h for h in headings if h not in columns or columns[h].role not in ("feature", "label")]
        if found := find(free, [name]):
            columns[found[0]] = Column(found[0], "feature", name)
        else:
            spelling = wanted.layout.heading_of(name) if wanted.layout else None
            missing.append(name if spelling in (None, name) else f"{spelling} ({name})")
    if missing:
        own = formats_of(schema.meter)
        remedy = next((known.remedy for known in own if known.remedy), "")
        if not remedy or 4 * len(missing) <= len(schema.names):
            remedy = "Add these columns, or train on the columns that all files have"
        raise InputError(
            f"{table.name} lacks {len(missing)} of the {len(schema.names)} features of {wanted.owner}: "
            f"{listing(missing, 20)}. {remedy}."
        )


def _benign(
    table: InputTable, known: Format, columns: list[Column], wanted: Description, options: ReadOptions
) -> tuple[str, dict[str, str]]:
    """The name of the benign class, and the labels whose class the user gave."""
    given = wanted.layout
    named = options.benign_labels
    classes = dict(given.classes) if given else {}
    if given and given.benign and (wanted.for_model or not named):
        benign = given.benign
    elif known.meter != UNKNOWN_METER:
        benign = known.benign
    else:
        labels = (table.sample[c.heading] for c in columns if c.role == "label")
        benign = named[0] if named else next(map(find_benign, labels), None) or known.benign
    return benign, classes | dict.fromkeys(named, benign)
