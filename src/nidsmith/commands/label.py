"""Marking flows from a file of addresses and time windows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.load import Data, as_items, stream_flows
from nidsmith.io.options import ReadOptions
from nidsmith.io.restore import to_input_frame
from nidsmith.io.write import check_table_path, write_table
from nidsmith.monitor.rules import Rules, read_rules
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section, Table
from nidsmith.report.result import Result, notes_section
from nidsmith.table.flows import Flows
from nidsmith.table.layout import Column

_MEANINGS = {
    "src_ip": "source address",
    "dst_ip": "destination address",
    "dst_port": "destination port",
    "protocol": "protocol",
    "time": "time",
}


@dataclass(frozen=True, repr=False)
class Labelling(Result):
    """`matches` counts the flows that each rule labelled. `table` holds the flows if there is no `out`."""

    flows: int
    labels: dict[str, int]
    matches: tuple[int, ...]
    notes: tuple[str, ...]
    out: PathLike | None
    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)

    def document(self) -> Document:
        counts = Section("", [Table("", ("Label", "Flows"), list(self.labels.items()))])
        subtitle = f"{self.flows:,} flows" + (f", written to {self.out}" if self.out else "")
        return Document("Labelled flows", subtitle, sections=[counts, notes_section(self.notes)])


def label(
    inputs: Data,
    rules: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    meter: str = "corrected",
    schema: PathLike | None = None,
    encoding: str | None = None,
) -> Labelling:
    """Label captures or flow logs. The output has the input's own columns and one for the label.

    `rules` is a TOML or JSON file, or its content. A flow that no rule matches keeps its label or, if it
    has none, gets the default. Fails if a rule needs a column that the input lacks.
    """
    if out is not None:
        check_table_path(out)
        refuse_overwrite(out, [*as_items(inputs), rules, schema])
    given = read_rules(rules)
    labels, matches, notes = Counter[str](), Counter[int](), list[str]()
    texts = pl.Series([rule.label for rule in given.rules], dtype=pl.String)
    times: list[Any] = []

    def frames() -> Iterator[pl.DataFrame]:
        for flows in stream_flows(inputs, ReadOptions(schema=schema, encoding=encoding), meter=meter):
            _check_columns(flows, given)
            indices = given.first_match(flows)
            marks = texts.gather(indices).fill_null(flows.tags["label"]).fill_null(given.default)
            labels.update(dict(marks.value_counts().iter_rows()))
            matches.update(dict(indices.drop_nulls().value_counts().iter_rows()))
            notes.extend(flows.notes)
            times.extend(filter(None, [flows.tags["time"].min(), flows.tags["time"].max()]))
            yield to_input_frame(_with_labels(flows, marks))

    table = pl.concat(frames(), how="diagonal_relaxed") if out is None else None
    if out is not None:
        write_table(out, frames())
    span = f" The flows start between {min(times):%F %T} and {max(times):%F %T} UTC." if times else ""
    for index, rule in enumerate(given.rules):
        if not matches[index]:
            notes.append(
                f"Rule {index + 1} ({rule.label}) labelled no flow.{span * ('time' in rule.conditions)}"
            )
    counts = dict(sorted(labels.items(), key=lambda item: (-item[1], item[0])))
    per_rule = tuple(matches[index] for index in range(len(given.rules)))
    return Labelling(labels.total(), counts, per_rule, tuple(dict.fromkeys(notes)), out, table)


def _check_columns(flows: Flows, rules: Rules) -> None:
    known = [*flows.endpoints.columns, *(["time"] if flows.layout.with_role("time") else [])]
    for index, rule in enumerate(rules.rules):
        if missing := [name for name in rule.conditions if name not in known]:
            raise InputError(
                f"Rule {index + 1} ({rule.label}) needs each flow's {_MEANINGS[missing[0]]}, and "
                f"{flows.source} has no such column. Label the capture or log that it was made from."
            )


def _with_labels(flows: Flows, marks: pl.Series) -> Flows:
    """With one label column at the end. An old verdict could contradict the new labels, so it goes."""
    kept = tuple(column for column in flows.layout.columns if column.role not in ("label", "verdict"))
    heading = "Label" if flows.schema.meter.startswith("cic") else "label"
    kept = tuple(column for column in kept if column.heading.casefold() != "label")
    layout = replace(flows.layout, columns=(*kept, Column(heading, "label")))
    return replace(flows, layout=layout, tags=flows.tags.with_columns(label=marks))
