"""What a table holds, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Unpack

from nidsmith.evaluation.health import Health, HealthCheck
from nidsmith.evaluation.leaks import Leak, find_leaks
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.columns import schema_file
from nidsmith.io.columns.catalog import any_table, formats_of
from nidsmith.io.load import Data, ReadOptions, as_items, stream_flows
from nidsmith.io.options import ReadKeywords
from nidsmith.phrases import listing
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Block, Document, Section, Table, Text
from nidsmith.report.health import class_blocks, fault_blocks, leak_blocks
from nidsmith.report.result import Result
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import sample_stream

_ROWS_FOR_LEAKS = 20_000
_ROLE_TITLES = {
    "label": "label",
    "verdict": "second label",
    "time": "time",
    "identifier": "identifier",
    "copy": "repeated column",
    "ignored": "not used",
}


@dataclass(frozen=True)
class Inspection(Health, Result):
    """`features` gives each feature's kind, and `other_columns` the role of each column that is none."""

    sources: tuple[str, ...]
    format: str
    meter: str
    benign: str
    features: dict[str, str]
    other_columns: dict[str, str]
    leaks: tuple[Leak, ...]
    notes: tuple[str, ...]
    schema: Schema = field(metadata=NOT_IN_JSON)

    def document(self) -> Document:
        classes = class_blocks(self)
        if self.classes and self.benign not in self.classes:
            classes.append(
                Text("No row is benign. If a label here means harmless, name it with --benign.", True)
            )
        sections = [
            Section("Classes", classes),
            Section("Columns", self._column_blocks()),
            Section("Data health", [*fault_blocks(self), *map(Text, self.notes)]),
        ]
        if self.benign in self.classes and len(self.classes) > 1:
            sections.append(Section("Columns that give the label away", leak_blocks(self.leaks)))
        subtitle = (
            f"Format: {self.format}. Meter: {self.meter}. {self.rows:,} rows, {len(self.features)} features."
        )
        return Document(listing(self.sources, most=3), subtitle, sections=sections)

    def _column_blocks(self) -> list[Block]:
        groups: dict[str, list[str]] = {}
        for name, kind in self.features.items():
            groups.setdefault(f"feature: {kind}", []).append(name)
        for heading, role in self.other_columns.items():
            groups.setdefault(_ROLE_TITLES[role], []).append(heading)
        rows = [(role, len(names), listing(names)) for role, names in groups.items()]
        return [Table("", ("Role", "Columns", "Names"), rows)]


def inspect(
    data: Data,
    *,
    save_schema: PathLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> Inspection:
    """Report the format, meter, classes, duplicates, conflicting labels, bad values and leaks of a table.

    `save_schema` writes the columns' roles and kinds to a file that can be edited and given as `schema`.
    Reads the rows as a stream, keeping 16 bytes of each. Fails where training would fail to read them.
    """
    refuse_overwrite(save_schema, [*as_items(data), reading.get("schema")])
    check, sources, notes = HealthCheck(), dict[str, None](), dict[str, None]()

    def checked() -> Iterator[Flows]:
        for flows in stream_flows(data, ReadOptions(**reading)):
            check.add(flows)
            sources[flows.source] = None
            notes.update(dict.fromkeys(flows.notes))
            yield flows

    sample = sample_stream(checked(), 0, _ROWS_FOR_LEAKS, _ROWS_FOR_LEAKS)
    layout = sample.layout
    if save_schema is not None:
        schema_file.save_schema(save_schema, sample.schema, layout)
        notes[f"Saved the schema to {save_schema}. Edit it and give it to --schema."] = None
    titles = {known.name: known.title for known in (any_table(), *formats_of(sample.schema.meter))}
    return Inspection(
        **vars(check.result()),
        sources=tuple(sources),
        format=titles.get(layout.format, "as the schema file says"),
        meter=sample.schema.meter,
        benign=sample.benign,
        features={feature.name: feature.kind for feature in sample.schema.features},
        other_columns={column.heading: column.role for column in layout.columns if column.role != "feature"},
        leaks=find_leaks(sample),
        notes=tuple(notes),
        schema=sample.schema,
    )
