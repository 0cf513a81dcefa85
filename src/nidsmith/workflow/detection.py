"""Running a model on flows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from nidsmith.detectors.drift import DriftMonitor
from nidsmith.detectors.model import Model, Verdicts
from nidsmith.detectors.model_file import load_model
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.read.load import Data, ReadOptions
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section, Table
from nidsmith.report.result import Result, notes_section
from nidsmith.table.flows import Flows
from nidsmith.table.write import check_table_path, write_table
from nidsmith.workflow.reading import items_of, stream_for_model


@dataclass(frozen=True, repr=False)
class Detection(Result):
    """`table` holds the output rows, unless they were written to `path`."""

    rows: int
    alerts: int
    by_class: dict[str, int]
    path: PathLike | None
    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)
    notes: tuple[str, ...]

    def document(self) -> Document:
        counts = [Table("", ["Class", "Alerts"], list(self.by_class.items()))] if self.by_class else []
        return Document(
            f"{self.alerts:,} alerts in {self.rows:,} flows",
            f"Written to {self.path}" if self.path else "",
            sections=[Section("", counts), notes_section(self.notes)],
        )


def detect(
    model: PathLike | Model,
    data: Data,
    out: PathLike | None = None,
    *,
    all_rows: bool = False,
    schema: PathLike | None = None,
) -> Detection:
    """Score flows in input order. With `out`, memory does not depend on the input's size."""
    refuse_overwrite(out, [model, schema, *items_of(data)])
    if out is not None:
        check_table_path(out)
    detector = load_model(model)
    monitor = DriftMonitor(detector.baseline, detector.schema.names)
    by_class, notes, seen = Counter[str](), list[str](), 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal seen
        for flows in stream_for_model(detector, data, ReadOptions(schema=schema)):
            rows = detector.encode(flows)
            verdicts = detector.judge(rows)
            monitor.update(rows, verdicts.alert)
            frame = _output(detector, flows, verdicts, seen)
            alerts = frame.filter("alert")
            by_class.update(dict(alerts["class"].value_counts().iter_rows()))
            notes.extend(flows.notes)
            seen += len(flows)
            yield frame if all_rows else alerts

    table = pl.concat(frames(), how="diagonal_relaxed") if out is None else None
    if out is not None:
        write_table(out, frames())
    counts = dict(sorted(by_class.items()))
    return Detection(seen, by_class.total(), counts, out, table, (*notes, *monitor.drift().notes))


def _output(model: Model, flows: Flows, verdicts: Verdicts, first_row: int) -> pl.DataFrame:
    own = {
        "row": pl.int_range(first_row, first_row + len(flows), eager=True),
        "alert": verdicts.alert,
        "class": pl.Series(model.verdict_names).gather(verdicts.labels),
        "score": model.scores(verdicts.margin),
    }
    passed = [column.heading for column in flows.layout.columns if column.role in ("identifier", "time")]
    return pl.DataFrame(
        own | {f"input {name}" if name in own else name: flows.context[name] for name in passed}
    )
