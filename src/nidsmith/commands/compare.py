"""Comparing detectors and augmenters on the same splits, at one false-alarm rate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from nidsmith.errors import InputError
from nidsmith.evaluation.paired import MethodScores, PairedDifference, summarize
from nidsmith.files import PathLike, refuse_overwrite, require_folder
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.io.write import write_table
from nidsmith.pipeline.comparison.journal import Journal
from nidsmith.pipeline.comparison.options import (
    METHOD_OPTIONS,
    OPTIONS,
    GridRun,
    RunOptions,
    as_lists,
    runs_of,
)
from nidsmith.pipeline.comparison.study import Study, figures_of
from nidsmith.pipeline.grid import run_grid
from nidsmith.pipeline.reading import read_like
from nidsmith.pipeline.training import TREE_DETECTORS, read_inputs
from nidsmith.records import NOT_IN_JSON, Record, parse, read_settings
from nidsmith.report.comparison import TITLES, comparison_answers, comparison_sections
from nidsmith.report.document import Document
from nidsmith.report.result import REPORT_FILES, Result, notes_section

RESULTS_FILE = "results.csv"
_PROTOCOL = ("split", "leave_out", "keep_rows", "false_alarms")
_COLUMNS = (*METHOD_OPTIONS[:3], "seed", *_PROTOCOL, *METHOD_OPTIONS[3:])


@dataclass(frozen=True)
class _Inputs(Record):
    """What a grid file may hold besides options that vary."""

    test: list[str] | str | None = None
    network: list[str] | str | None = None
    scheduler: str | None = None
    context: bool = True
    label: str | None = None
    benign: list[str] | str | None = None
    schema: str | None = None
    encoding: str | None = None


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """`table` has a row for each of the `runs`, of which `resumed` were found finished in the folder."""

    table: pl.DataFrame = field(metadata=NOT_IN_JSON)
    path: Path | None
    runs: int
    resumed: int
    methods: list[MethodScores]
    differences: list[PairedDifference]
    notes: tuple[str, ...]

    def document(self) -> Document:
        return Document(
            f"Compared {len(self.methods):,} methods in {self.runs:,} runs",
            f"Each run's figures are in {self.path}" if self.path else "",
            comparison_answers(self.methods, self.differences),
            [*comparison_sections(self.methods, self.differences), notes_section(self.notes)],
        )


def compare(
    data: Data,
    out: PathLike | None = None,
    *,
    config: PathLike | Mapping[str, Any] | None = None,
    **options: Any,
) -> Comparison:
    """Train and test every combination of the options, which are lists, and pair the results by seed.

    The options are `train`'s: `detector`, `augment`, `amount`, `seed`, `split`, `false_alarms`,
    `benign_share`, `shift`, `class_weights` and `without_features`. Besides, `leave_out` keeps an attack
    label, or "each" in turn, out of training and tests on it; `keep_rows` caps the training rows of classes;
    and `novelty` and `travelling` switch those heads. `test`, `network`, `context`, `scheduler` and the
    reading options are single values. `config` is a file or a dict of the same, which keywords override.
    `out` gets results.csv and the report, and a second call does only the runs that are missing there.
    """
    given = _from_config(config) | {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - {*OPTIONS, *vars(_Inputs())}:
        raise InputError(
            f"compare has no option {min(unknown)!r}. It has {', '.join([*_COLUMNS, *vars(_Inputs())])}."
        )
    lists = as_lists(given)
    if out is not None:
        require_folder(out)
        others = [item for name in ("schema", "test", "network") for item in as_items(given.get(name, []))]
        for name in (RESULTS_FILE, *REPORT_FILES):
            refuse_overwrite(Path(out, name), [config, *as_items(data), *others])
    study = _read(data, given, lists)
    runs = runs_of(lists | {"leave_out": study.labels_to_leave_out(lists["leave_out"])})

    path, journal = (None, None) if out is None else (Path(out, RESULTS_FILE), Journal(out, study))
    done = {run: figures for run in runs if journal and (figures := journal.get(run))}
    resumed, missing = len(done), [run for run in runs if run not in done]
    for run, figures in run_grid("Comparing", figures_of, study, missing, given.get("scheduler")):
        done[run] = figures
        if journal and path and "error" not in figures:
            journal.put(run, figures)
            # Often enough to watch, and rarely enough that a large grid does not spend its time here.
            if len(done) % (1 + len(runs) // 200) == 0:
                write_table(path, _table(runs, done))
    errors = [figures["error"] for run in runs if "error" in (figures := done[run])]
    if len(errors) == len(runs):
        raise InputError(errors[0])
    table = _table(runs, done)
    # The labels that are left out count alike in a seed's mean.
    passed = table.filter(pl.col("error").is_null()).with_columns(pl.col("leave_out").is_not_null())
    methods, differences = summarize(passed, (*METHOD_OPTIONS, *_PROTOCOL), METHOD_OPTIONS, tuple(TITLES))
    notes = (*study.flows.notes, *_notes(passed, errors, resumed))
    result = Comparison(table, path, len(runs), resumed, methods, differences, notes)
    if out is not None and path is not None:
        write_table(path, table)
        result.write_report(out)
    return result


def _read(data: Data, given: dict[str, Any], lists: dict[str, list[Any]]) -> Study:
    test, network = given.get("test"), given.get("network")
    if test is not None and any(lists["split"]):
        raise InputError("--test gives the test rows, so there is nothing for --split to do. Choose one.")
    if network is not None and test is None:
        raise InputError("--network fits to another network, so give labelled rows of that one as --test.")
    if network is None and len(lists["shift"]) > 1 and {"transport", "both"} & {*lists["shift"]}:
        raise InputError("The shifts transport and both learn from your own traffic. Give that as --network.")
    reading = ReadOptions(**{name: given[name] for name in given.keys() & ReadKeywords.__annotations__})
    # A network's context is read only if every detector can leave it unread.
    kinds = [RunOptions(detector=each, shift=lists["shift"][0]).settings for each in lists["detector"]]
    settings = min(kinds, key=lambda each: each.detector in TREE_DETECTORS)
    flows, own, traffic = read_inputs(data, network, reading, settings, given.get("context", True))
    if len(flows.class_counts()) < 2:
        raise InputError(f"{flows.source} has no attack rows, and methods are compared on them. Add some.")
    rows = None if test is None else read_like((own or flows).schema, flows.layout, test, reading, 0)
    return Study(flows, rows, own, traffic)


def _from_config(config: PathLike | Mapping[str, Any] | None) -> dict[str, Any]:
    content = config or {} if isinstance(config, Mapping | None) else read_settings(config)
    given = {key.replace("-", "_"): value for key, value in content.items()}
    if not isinstance(config, Mapping):
        parse(_Inputs, {name: given[name] for name in given.keys() & vars(_Inputs())}, config)
    return given


def _table(runs: list[GridRun], done: dict[GridRun, dict[str, Any]]) -> pl.DataFrame:
    rows = [
        {name: run.shown[name] for name in _COLUMNS} | {"error": None} | done[run]
        for run in runs
        if run in done
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    by_class = sorted(name for name in table.columns if ":" in name)
    floats = pl.col(*TITLES, *by_class).cast(pl.Float64)
    others = [name for name in table.columns if name not in (*by_class, "error")]
    return table.select(*others, *by_class, "error").with_columns(floats)


def _notes(passed: pl.DataFrame, errors: list[str], resumed: int) -> list[str]:
    notes = [
        f"{errors.count(error):,} runs failed, and are left out: {error}" for error in dict.fromkeys(errors)
    ]
    seen = passed["test_rows_in_training"].sum() / passed["test_rows"].sum()  # type: ignore[operator]
    if seen >= 0.01:
        notes.append(f"{seen:.0%} of the test rows also occur in training. Scores on them show memory.")
    if passed.filter(pl.col("amount").is_not_null() & (pl.col("synthetic_rows") == 0)).height:
        notes.append("Some runs with an augmenter added no rows: see the column synthetic_rows.")
    return notes + [f"{resumed:,} runs were finished earlier, and not run again."] * bool(resumed)
