"""Making new rows of one class, and measuring how good they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Candidate, ModelSelection, Trial, quality_of
from nidsmith.evaluation.quality import MIN_HELD_OUT_ROWS, Quality
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.columns.catalog import key
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.io.restore import to_input_frame
from nidsmith.io.write import check_table_path, write_table
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, TrainingSettings
from nidsmith.phrases import listing
from nidsmith.pipeline.reading import read_for_training
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.augmentation import quality_blocks, quality_charts, trials_table
from nidsmith.report.document import Block, Document, Section
from nidsmith.report.result import REPORT_FILES, Result, notes_section
from nidsmith.synthesis.base import Fitted, Synthesizer
from nidsmith.synthesis.registry import DEFAULT_METHOD, synthesizer
from nidsmith.table.flows import Flows
from nidsmith.table.relations import with_relations

MAX_ROWS = 100_000_000
MAX_ROWS_IN_MEMORY = 5_000_000
PART_ROWS = 200_000
_MIN_BENIGN_ROWS = 100


@dataclass(frozen=True, repr=False)
class Synthesis(Result):
    """`table` has the input's columns. It is None if more than 200,000 rows went to a file.

    `quality` and `trials` come from further fits, which leave out the real rows that they are measured on.
    """

    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)
    path: PathLike | None
    class_name: str
    method: str
    rows: int
    real_rows: int
    quality: Quality | None
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]

    def document(self) -> Document:
        return self._document(quality_charts(self.class_name, self.quality) if self.quality else [])

    def summary(self) -> Document:
        return self._document([])

    def _document(self, charts: list[Block]) -> Document:
        sections = []
        if self.quality:
            sections.append(
                Section("Quality", quality_blocks({self.class_name: self.quality}, self.method) + charts)
            )
        if self.trials:
            sections.append(Section("Gain for a detector", [trials_table(self.trials)]))
        return Document(
            f"Made {self.rows:,} {self.class_name} rows from {self.real_rows:,} real ones ({self.method})",
            f"Saved as {self.path}" if self.path else "",
            sections=[*sections, notes_section(self.notes)],
        )


def synth(
    data: Data,
    class_name: str,
    rows: int,
    out: PathLike | None = None,
    *,
    method: str = DEFAULT_METHOD,
    quality: bool = True,
    report: PathLike | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Synthesis:
    """Make `rows` valid rows of the class, or the file's own label, `class_name`.

    With `quality`, the method is fitted twice more, to compare its rows with held-out real ones and to try
    them on a detector. `report` is a folder for a page with charts. Raises TrainingError if a GAN diverges.
    """
    settings, asked = TrainingSettings(false_alarms=false_alarms, seed=seed), synthesizer(method)
    most = MAX_ROWS_IN_MEMORY if out is None else MAX_ROWS
    if not 1 <= rows <= most:
        raise InputError(
            f"--rows is {rows:,}, but must be from 1 to {most:,}{'' if out else ' without a file'}."
        )
    if out is not None:
        check_table_path(out)
    for path in [out, *(Path(report, file) for file in REPORT_FILES if report is not None)]:
        refuse_overwrite(path, [reading.get("schema"), *as_items(data)])
    flows = with_relations(read_for_training(data, ReadOptions(**reading), seed).observed())
    name, flows = _as_class(flows, str(class_name))
    real, notes = flows.take(flows.is_class(name)), list(flows.notes)
    used = synthesizer(asked, len(real))
    if used is not asked:
        notes.append(
            f"{asked.name} needs {asked.min_rows} rows and {name} has {len(real)}, so {used.name} was used."
        )
    fitted = used.fit(real, seed)
    measured = quality_of(used, real, seed) if quality else None
    if len(real) < 5 * MIN_HELD_OUT_ROWS:
        notes.append(f"{name} has so few rows that new ones are much like them; one row yields only copies.")
    trials = _gain(flows, name, used, settings) if measured else ()
    if out is not None and rows > PART_ROWS:
        table = None
        write_table(out, _parts(fitted, rows, seed))
    else:
        table = pl.concat(_parts(fitted, rows, seed), how="vertical_relaxed")
        if out is not None:
            write_table(out, table)
    result = Synthesis(table, out, name, used.name, rows, len(real), measured, trials, tuple(notes))
    if report is not None:
        result.write_report(report)
    return result


def _parts(fitted: Fitted, rows: int, seed: int) -> Iterator[pl.DataFrame]:
    with progress.task("Making rows", rows) as advance:
        for number, start in enumerate(range(0, rows, PART_ROWS)):
            part = fitted.sample(min(PART_ROWS, rows - start), seed + (number << 32))
            yield to_input_frame(part)
            advance(len(part))


def _as_class(flows: Flows, wanted: str) -> tuple[str, Flows]:
    """The name as the table spells it. The rows of a label become a class of their own."""
    found = {
        column: flows.tags[column].drop_nulls().unique().sort().to_list() for column in ("class", "label")
    }
    for spelling in (str, key):
        for column, names in found.items():
            matches = [name for name in names if spelling(name) == spelling(wanted)]
            if len(matches) == 1:
                member = pl.col(column) == matches[0]
                if column == "class" or flows.tags.filter(member)["class"][0] == flows.benign:
                    return flows.tags.filter(member)["class"][0], flows
                own = pl.when(member).then("label").otherwise("class").alias("class")
                return matches[0], replace(flows, tags=flows.tags.with_columns(own))
    others = [name for name in found["label"] if name not in found["class"]]
    raise InputError(
        f"--class is {wanted!r}, but {flows.source} has no such rows. Choose one of the classes "
        f"{listing(found['class'], 20)}{f', or of the labels {listing(others, 30)}' if others else ''}."
    )


def _gain(flows: Flows, name: str, method: Synthesizer, settings: TrainingSettings) -> tuple[Trial, ...]:
    if name == flows.benign or flows.is_class(flows.benign).sum() < _MIN_BENIGN_ROWS:
        return ()
    selection = ModelSelection(flows, settings, folds=3, used=1)
    return (*selection.baselines([name]), selection.trial(Candidate(method, 4), [name]))
