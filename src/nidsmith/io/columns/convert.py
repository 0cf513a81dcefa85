"""Chunks of a table to Flows. Files, frames and live input all pass through here."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.ends import EndpointReader, protocol_numbers
from nidsmith.io.cells.labels import Labeller
from nidsmith.io.cells.names import Spellings, as_names, commonest_first, to_categories
from nidsmith.io.cells.numbers import decimal_mark, plain_numbers, to_numbers
from nidsmith.io.cells.times import Clock, find_clock, time_columns
from nidsmith.io.chunk import (
    GARBLED,
    NAME_THE_ENCODING,
    Chunk,
    InputTable,
    ReadingNotes,
)
from nidsmith.io.columns.catalog import any_table, find, formats_of
from nidsmith.io.columns.describe import Description, for_own_meter
from nidsmith.io.columns.plan import START, make_plan
from nidsmith.io.columns.rows import FlowFilter
from nidsmith.io.options import ReadOptions
from nidsmith.phrases import listing
from nidsmith.schema.schema import CONNECTION_METER, UNKNOWN_METER
from nidsmith.table.flows import Flows, make_tags
from nidsmith.table.layout import Column

_PASSED_THROUGH = ("identifier", "time", "ignored", "verdict")


class Converter:
    """Settles once what each column means, so that a chunk costs little more than its values do."""

    def __init__(
        self,
        table: InputTable,
        wanted: Description,
        options: ReadOptions,
        days_lead: Callable[[str, bool], bool | None] | None = None,
    ) -> None:
        wanted = for_own_meter(table, wanted, options)
        plan = make_plan(table, wanted, options)
        self.format, self.schema, self.layout = plan.format, plan.schema, plan.layout
        self.notes = dict.fromkeys(plan.notes)
        by_name = {column.name: column for column in self.layout.with_role("feature")}
        self._features = [
            (by_name[feature.name], feature.kind == "category") for feature in self.schema.features
        ]
        self._extras = [column.heading for column in self.layout.columns if column.role in _PASSED_THROUGH]
        self._labels = [column.heading for column in self.layout.with_role("label")]
        self._labeller = None
        if self._labels:
            self._labeller = Labeller(
                self.format, self.layout, _spellings(wanted, None, table, self._labels[0])
            )
            self._labels += [column.heading for column in self.layout.with_role("verdict")[:1]]
        headings = [column.heading for column in self.layout.columns]
        added = [heading for heading in headings if heading not in table.written]
        self._spans = {h: find(headings, span) for h, span in self.format.spans.items() if h in added}
        self._absent = [] if table.keyed else [h for h in added if h not in self._spans]
        self.wanted = [h for h in headings if h not in self._spans and h not in self._absent]
        self._alternatives = {
            h: other for h, other in self.format.alternatives.items() if {h, other} <= set(headings)
        }
        self._filter = FlowFilter(table, plan)

        numbers = [column.heading for column, is_category in self._features if not is_category]
        self._decimal = decimal_mark((table.sample[h] for h in numbers if h in table.sample), table.name)
        copies = [column.heading for column in self.layout.with_role("copy")]
        self.numeric = plain_numbers(table.sample, numbers + copies) if self._decimal == "." else set()
        self._ends = EndpointReader(self.format, self.schema, self.layout, self._decimal)
        start = self.layout.heading_of(START)
        self._start = time_columns(table.sample, start, self._extras) if start else []
        self._days_lead = days_lead
        if self._may_skip(options.needed, table):
            used = {*(options.needed or ()), *self._ends.features}
            unread = {c.heading for c, _ in self._features if c.name not in used} | set(copies)
            unread = (unread & self.numeric) - set(self._ends.headings.values())
            self._absent += sorted(unread)
            self.wanted = [heading for heading in self.wanted if heading not in unread]
        self._clock: Clock | None = None
        self._spellings = {
            column.name: _spellings(wanted, column.name, table, column.heading)
            for column, is_category in self._features
            if is_category and column.name not in self.format.cased
        }

    def _may_skip(self, needed: frozenset[str] | None, table: InputTable) -> bool:
        """Not if features will be derived from others, nor where the parser must read all to check a row."""
        is_own = needed is not None and needed <= set(self.schema.names)
        return is_own and not self.format.log and not table.sample.to_series(-1).has_nulls()

    def convert(self, chunk: Chunk, tally: ReadingNotes) -> Flows:
        chunk = self._filter.flows_only(chunk, tally)
        cells = {column.name: column for column in chunk.frame.get_columns()}
        blank = pl.Series(dtype=pl.Float64).clear(chunk.frame.height)
        cells |= dict.fromkeys(self._absent, blank)
        cells |= {
            heading: cells[heading].fill_null(cells[other]) for heading, other in self._alternatives.items()
        }
        for heading, (start, end) in self._spans.items():
            cells[heading] = (self._read_times(cells[end]) - self._read_times(cells[start])).alias(heading)
        features = []
        for column, is_category in self._features:
            values = cells[column.heading]
            if is_category:
                values = to_categories(values, self.format.unset, self._spellings.get(column.name))
            else:
                if column.name == "protocol" and values.dtype == pl.String and self.format.one_way:
                    values = protocol_numbers(values)
                values, bad = to_numbers(values, self._decimal)
                if bad is not None:
                    self._report(chunk, column, bad, tally)
                    return self.convert(chunk.keep(~bad), tally)
                values = values if column.scale == 1 else values * column.scale
            features.append(values.alias(column.name))
        classes = labels = times = None
        if self._labeller:
            classes, labels = self._labeller.read(*(cells[heading] for heading in self._labels))
        if self._start:
            written, *clock = (cells[heading] for heading in self._start)
            if clock:
                written = written.cast(pl.String).str.strip_chars() + " " + clock[0].cast(pl.String)
            times = self._times(written, chunk, tally)
        tags = make_tags(chunk.frame.height, classes, labels, times)
        if not chunk.is_utf8 and not self.format.log:
            self._check_encoding([tags["class"], *features, *(cells[h] for h in self._extras)], chunk, tally)
        for name, spellings in self._spellings.items():
            while spellings.merged:
                self.notes["In {!r}, {!r} is read as {!r}.".format(name, *spellings.merged.popitem())] = None
        extras = pl.DataFrame([cells[heading] for heading in self._extras])
        table = pl.DataFrame(features)
        ends = self._ends.read(cells, table, tags["time"], self._read_times)
        return Flows(
            self.schema, table, tags, self.layout.benign, extras, self.layout, chunk.source, (), ends
        )

    def _read_times(self, cells: pl.Series) -> pl.Series:
        """The first chunk that has times settles how they are written."""
        if self._clock is None and cells.count():
            self._clock, notes = find_clock(cells, self._decimal, self.format, self._days_lead)
            self.notes |= dict.fromkeys(notes)
        return (self._clock or Clock()).read(cells)

    def _times(self, cells: pl.Series, chunk: Chunk, tally: ReadingNotes) -> pl.Series:
        times = self._read_times(cells)
        if times.null_count() > cells.null_count():
            unread = (times.is_null() & cells.is_not_null()).arg_true()
            first = f"{chunk.where(unread[0])}: {cells[unread[0]]!r:.40}"
            tally.count(
                f"Kept {{rows}} without a time, since {cells.name!r} could not be read", len(unread), first
            )
        return times

    def _check_encoding(self, columns: list[pl.Series], chunk: Chunk, tally: ReadingNotes) -> None:
        """Different names could merge. A running detector still scores such rows."""
        for cells in (cells for cells in columns if cells.dtype == pl.String):
            if len(rows := cells.str.contains(GARBLED, literal=True).arg_true()):
                where = f"{chunk.where(rows[0])}: {cells[rows[0]]!r:.60}"
                if not tally.lenient:
                    raise InputError(f"{where} is not UTF-8. {NAME_THE_ENCODING}.")
                tally.count("Kept {rows} whose text is not UTF-8; see --encoding", len(rows), where)

    def _report(self, chunk: Chunk, column: Column, bad: pl.Series, tally: ReadingNotes) -> None:
        row = bad.arg_true()[0]
        mark = "comma" if self._decimal == "," else "point"
        found = chunk.frame[column.heading][row]
        fault = f"column {column.heading!r} holds {found!r:.60}, not a number with a decimal {mark}"
        remedy = "Mend or empty the cell, or make the column a category with --schema"
        if self.format.meter != UNKNOWN_METER and self.format.remedy and 2 * bad.sum() > len(bad):
            remedy = self.format.remedy
        tally.malformed(chunk.where(row), fault, remedy, int(bad.sum()))


def conformed(flows: Flows, wanted: Description | None, options: ReadOptions) -> Flows:
    """Flows that were read before, with the features that are wanted now."""
    labels = [column.heading for column in flows.layout.with_role("label")]
    if options.schema is not None or (options.label and not find(labels, [options.label])):
        raise InputError("These flows have been read already. Give label and schema to read_flows instead.")
    if named := options.benign_labels:
        known = next(iter(formats_of(flows.schema.meter)), any_table())
        benign = named[0] if known.meter == UNKNOWN_METER and flows.benign not in named else flows.benign
        layout = replace(flows.layout, benign=benign, classes=dict.fromkeys(named, benign))
        classes, _ = Labeller(known, layout).read(flows.tags["label"])
        classes = classes if benign != flows.benign else classes.zip_with(classes == benign, flows.classes)
        flows = replace(
            flows, tags=flows.tags.with_columns(classes.alias("class")), benign=benign, layout=layout
        )
    if wanted is None or wanted.schema.meter == CONNECTION_METER:
        return flows
    schema = wanted.schema
    if schema.meter not in (flows.schema.meter, UNKNOWN_METER):
        raise InputError(
            f"{flows.source} comes from the meter {flows.schema.meter}, but {wanted.owner} has the features "
            f"of the meter {schema.meter}. Use the flows of one meter."
        )
    columns = flows.features.to_dict()
    for cells in (cells for cells in flows.extras if cells.name in schema.index):
        values, bad = (as_names(cells), None) if schema[cells.name].kind == "category" else to_numbers(cells)
        if bad is None:
            columns.setdefault(cells.name, values)
    if missing := [name for name in schema.names if name not in columns]:
        raise InputError(f"{flows.source} lacks features of {wanted.owner}: {listing(missing)}. Add them.")
    return replace(flows, schema=schema, features=pl.DataFrame([columns[name] for name in schema.names]))


def _spellings(wanted: Description, feature: str | None, table: InputTable, heading: str) -> Spellings:
    """A model's spelling wins, then the commonest in the first rows."""
    spellings = wanted.spellings.setdefault(
        feature, Spellings(wanted.schema[feature].values if feature else ())
    )
    if heading in table.sample:
        spellings.meet(commonest_first(table.sample[heading]))
    return spellings
