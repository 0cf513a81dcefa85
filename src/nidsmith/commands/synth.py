"""Making new rows of one class, and measuring how good they are."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import polars as pl

from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Candidate, ModelSelection, Trial, quality_of
from nidsmith.evaluation.quality import MIN_HELD_OUT_ROWS, Quality
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.columns.catalog import key
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.io.write import check_table_path, write_table
from nidsmith.model.container import is_container
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, TrainingSettings
from nidsmith.phrases import listing
from nidsmith.pipeline.reading import read_for_training
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.augmentation import quality_blocks, quality_charts, trials_table
from nidsmith.report.document import Block, Document, Section
from nidsmith.report.result import REPORT_FILES, Result, notes_section
from nidsmith.synthesis.base import Fitted, Synthesizer
from nidsmith.synthesis.file import (
    PART_ROWS,
    SavedSynthesizer,
    check_count,
    read_fitted,
    require_savable,
    write_fitted,
)
from nidsmith.synthesis.registry import DEFAULT_METHOD, Method, synthesizer
from nidsmith.table.flows import Flows
from nidsmith.table.relations import with_relations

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
    class_name: str | None = None,
    rows: int = 0,
    out: PathLike | None = None,
    *,
    method: Method = DEFAULT_METHOD,
    save: PathLike | None = None,
    quality: bool = True,
    report: PathLike | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Synthesis:
    """Make `rows` valid rows of the class, or the file's own label, `class_name`.

    `method` is a name, or a name with settings: {"name": "wgan", "steps": 300}. `save` keeps it as fitted,
    for `load_synthesizer` or as the `data` of a later call without `class_name`.

    With `quality`, the method is fitted twice more, to compare its rows with held-out real ones and to try
    them on a detector. `report` is a folder for a page with charts. Raises TrainingError if a GAN diverges.
    """
    settings, asked = TrainingSettings(false_alarms=false_alarms, seed=seed), synthesizer(method)
    check_count(rows, least=0 if save and not out else 1, to_file=out is not None)
    if out is not None:
        check_table_path(out)
    if save is not None:
        require_savable(asked)
    outputs = [out, save, *(Path(report, file) for file in REPORT_FILES if report is not None)]
    _check_outputs([path for path in outputs if path is not None], [reading.get("schema"), *as_items(data)])
    measured, trials, notes = None, tuple[Trial, ...](), []
    if (fitted := _saved(data, class_name)) is None:
        flows = with_relations(read_for_training(data, ReadOptions(**reading), seed).observed())
        name, flows = _as_class(flows, class_name)
        real = flows.take(flows.is_class(name))
        fitted = synthesizer(asked, len(real)).fit(real, seed)
        notes += [*flows.notes, *_small_class_notes(asked, fitted)]
        measured = quality_of(fitted.method, real, seed) if quality else None
        trials = _gain(flows, name, fitted.method, settings) if measured else ()
    if save is not None:
        write_fitted(fitted, save)
        notes.append(f"{save} holds {fitted.method.keeps}. Share it only as you would share the real rows.")
    made = SavedSynthesizer(fitted)
    table = made.sample(rows, seed) if out is None or rows <= PART_ROWS else None
    if out is not None:
        write_table(out, made.parts(rows, seed) if table is None else table)
    result = Synthesis(
        table, out, made.class_name, made.method, rows, fitted.real_rows, measured, trials, tuple(notes)
    )
    if report is not None:
        result.write_report(report)
    return result


def _check_outputs(outputs: list[PathLike], inputs: list[object]) -> None:
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise InputError("--out, --save and --report name the same file. Give each its own.")
    for path in outputs:
        refuse_overwrite(path, inputs)


def _saved(data: Data, class_name: str | None) -> Fitted | None:
    first, *others = as_items(data) or [None]
    if others or not (isinstance(first, str | os.PathLike) and is_container(first)):
        return None
    fitted = read_fitted(first)
    if class_name is not None and key(str(class_name)) != key(fitted.class_name):
        raise InputError(f"--class is {class_name!r}, but {first} makes {fitted.class_name} rows.")
    return fitted


def _small_class_notes(asked: Synthesizer, fitted: Fitted) -> Iterator[str]:
    name, count, used = fitted.class_name, fitted.real_rows, fitted.method.name
    if fitted.method is not asked:
        yield f"{asked.name} needs {asked.min_rows} rows and {name} has {count}, so {used} was used."
    if count < 5 * MIN_HELD_OUT_ROWS:
        yield f"{name} has so few rows that new ones are much like them; one row yields only copies."


def _as_class(flows: Flows, wanted: str | None) -> tuple[str, Flows]:
    """The name as the table spells it. The rows of a label become a class of their own."""
    found = {
        column: flows.tags[column].drop_nulls().unique().sort().to_list() for column in ("class", "label")
    }
    for spelling in (str, key):
        for column, names in found.items():
            matches = [
                name for name in names if wanted is not None and spelling(name) == spelling(str(wanted))
            ]
            if len(matches) == 1:
                member = pl.col(column) == matches[0]
                if column == "class" or flows.tags.filter(member)["class"][0] == flows.benign:
                    return flows.tags.filter(member)["class"][0], flows
                own = pl.when(member).then("label").otherwise("class").alias("class")
                return matches[0], replace(flows, tags=flows.tags.with_columns(own))
    others = [name for name in found["label"] if name not in found["class"]]
    fault = "is missing" if wanted is None else f"is {wanted!r}, but {flows.source} has no such rows"
    raise InputError(
        f"--class {fault}. Choose one of the classes "
        f"{listing(found['class'], 20)}{f', or of the labels {listing(others, 30)}' if others else ''}."
    )


def _gain(flows: Flows, name: str, method: Synthesizer, settings: TrainingSettings) -> tuple[Trial, ...]:
    if name == flows.benign or flows.is_class(flows.benign).sum() < _MIN_BENIGN_ROWS:
        return ()
    selection = ModelSelection(flows, settings, folds=3, used=1, rare=[name])
    return (*selection.baselines([name]), selection.trial(Candidate(method, 4), [name]))
