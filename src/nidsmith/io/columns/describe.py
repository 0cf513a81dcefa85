"""What a set of tables holds, settled before their rows are converted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.names import Spellings
from nidsmith.io.cells.numbers import decimal_mark, plain_numbers
from nidsmith.io.cells.times import days_lead
from nidsmith.io.chunk import InputTable, ReadingNotes
from nidsmith.io.columns.catalog import Format, find, known_formats
from nidsmith.io.columns.infer import FEW_VALUES, infer
from nidsmith.io.columns.recognise import RESCALED, computed_columns, is_rescaled, named_columns, recognise
from nidsmith.io.columns.schema_file import load_schema
from nidsmith.io.options import ReadOptions
from nidsmith.io.sources import Source
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.schema import CONNECTION_METER, Schema
from nidsmith.table.layout import Layout

SURVEY_CELLS = 2_000_000


@dataclass(frozen=True)
class Description:
    """The features to find in each table, and the roles known so far. `owner` says who wants the features."""

    schema: Schema
    layout: Layout | None
    owner: str
    for_model: bool = False
    # The user has stated the meter, so the table's values are not held against it.
    vouched: bool = False
    notes: tuple[str, ...] = ()
    # By feature, and under None for the labels. Shared, so that all tables spell a name alike.
    spellings: dict[str | None, Spellings] = field(default_factory=dict)


def describe_for_model(options: ReadOptions, like: Schema) -> Description:
    if options.schema is None:
        return Description(like, options.remembered, "the model", for_model=True)
    schema, layout = load_schema(options.schema)
    like = schema if like.meter == CONNECTION_METER else like
    if options.remembered:
        own = {layout.benign: options.remembered.benign} if layout.benign else {}
        layout = replace(layout, benign=options.remembered.benign, classes=own | layout.classes)
    return Description(like, layout, "the model", for_model=True, vouched=schema.meter == like.meter)


def for_own_meter(table: InputTable, wanted: Description, options: ReadOptions) -> Description:
    """The connection view takes the flows of any known meter, so each table is read as what it is."""
    if wanted.schema.meter != CONNECTION_METER or wanted.vouched:
        return wanted
    # A log of mixed events may start with others than flows.
    meters = [None, *(known.meter for known in known_formats() if find(table.written, known.only))]
    known = next(filter(None, (recognise(table, meter) for meter in meters)), None)
    if known is None or is_rescaled(table, known):
        raise InputError(
            f"{table.name} is no flow log of a known meter, which {wanted.owner} needs. Give a capture, or "
            "the flows of Zeek, Suricata, Argus, CICFlowMeter, nProbe or nfdump, as they were written."
        )
    given = wanted.layout
    layout = given and replace(given, format=known.name, columns=tuple(given.with_role("label")))
    schema = builtin_schema(known.meter).select(_features_in(table, known, options))
    return replace(
        wanted, schema=schema, layout=layout, spellings={None: wanted.spellings.setdefault(None, Spellings())}
    )


def describe(first: InputTable, sources: Sequence[Source], options: ReadOptions) -> Description:
    """`first` is the first of `sources`, open. An unknown table is read once more, to sample all of it."""
    if options.schema is not None:
        return Description(*load_schema(options.schema), str(options.schema), vouched=True)
    if options.label and not find(first.written, [options.label]):
        raise InputError(no_label_column(first, options.label))
    known = recognise(first)
    if known and not is_rescaled(first, known):
        return _describe_known(first, known, sources[1:], options)
    sample = _survey(
        chain([] if sources[0].kind == "table" else [first.sample], _frames(sources, first, options))
    )
    if sample.is_empty():
        raise InputError(f"{first.name} has no rows below its header. Give a file with a row for each flow.")
    label = find(sample.columns, [options.label])[0] if options.label else None
    schema, layout, notes = infer(sample, first.name, label, options.benign_labels)
    if known:
        notes.append(f"Read as an unknown table: the headings are those of {known.title}, but {RESCALED}.")
    return Description(schema, layout, first.name, notes=tuple(notes))


def days_lead_in(sources: Sequence[Source], options: ReadOptions, heading: str, whole: bool) -> bool | None:
    """Whether dates start with the day, by the tables' first rows and then, if `whole`, by the rest."""
    for is_whole in sorted({False, whole}):
        for source in sources:
            with source.open(options.encoding) as table:
                for own in find(table.written, [heading]):
                    chunks = table.chunks([own], (), ReadingNotes(lenient=True))
                    for frame in (chunk.frame for chunk in chunks) if is_whole else [table.sample]:
                        if (shown := days_lead(frame[own])) is not None:
                            return shown
    return None


def no_label_column(table: InputTable, label: str) -> str:
    last = ", ".join(map(repr, list(table.written)[-8:]))
    return f"{table.name} has no column {label!r}; its last columns are {last}. Name one with --label."


def _describe_known(
    first: InputTable, known: Format, others: Sequence[Source], options: ReadOptions
) -> Description:
    own = shared = _features_in(first, known, options)
    for source in [] if known.log and first.keyed else others:
        with source.open(options.encoding) as table:
            other = recognise(table, known.meter)
            theirs = _features_in(table, other, options) if other and other.meter == known.meter else own
        # A file that lacks more than a few columns is refused when its turn comes.
        if len(own - theirs) < 3:
            shared = shared & theirs
    notes = (f"Not features, because some files lack them: {', '.join(sorted(own - shared))}.",) * (
        own != shared
    )
    return Description(builtin_schema(known.meter).select(shared), None, first.name, notes=notes)


def _features_in(table: InputTable, known: Format, options: ReadOptions) -> set[str]:
    if known.log and table.keyed:
        return set(known.feature_names)
    label = find(table.written, [options.label] if options.label else [])
    columns = named_columns(
        [*table.written, *computed_columns(table.written, known), *known.optional], known
    ).values()
    return {column.name for column in columns if column.role == "feature" and column.heading not in label}


def _frames(sources: Sequence[Source], first: InputTable, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """All rows that can be read twice, in the first table's columns."""
    for source in sources:
        if source.kind == "table":
            with source.open(options.encoding) as table:
                names = {found[0]: h for h in first.written if (found := find(table.written, [h]))}
                has_points = decimal_mark(table.sample, table.name) == "."
                numeric = plain_numbers(table.sample, table.written) if has_points else set()
                for chunk in table.chunks(list(table.written), numeric, ReadingNotes()):
                    yield pl.DataFrame({heading: chunk.frame[own] for own, heading in names.items()})


def _survey(frames: Iterator[pl.DataFrame]) -> pl.DataFrame:
    """Evenly spaced rows in order, and a row for each value of the columns that have few, such as labels."""
    sample, numbers, stride, seen = pl.DataFrame(), np.empty(0, np.int64), 1, 0
    for frame in frames:
        sample = pl.concat([sample, frame], how="diagonal_relaxed") if sample.width else frame
        numbers = np.concatenate([numbers, np.arange(seen, seen + frame.height)])
        seen += frame.height
        if sample.height * sample.width > SURVEY_CELLS:
            while seen * sample.width > SURVEY_CELLS * stride // 2:
                stride *= 2
            kept = numbers % stride == 0
            for column in sample:
                if column.gather_every(max(1, len(column) // 500)).n_unique() <= FEW_VALUES:
                    kept[column.arg_unique().head(2 * FEW_VALUES).to_numpy()] = True
            sample, numbers = sample.filter(pl.Series(kept)), numbers[kept]
    return sample
