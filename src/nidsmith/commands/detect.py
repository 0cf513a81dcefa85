"""Running a model on flow files, captures, pipes and growing logs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.live_output import write_live
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.sources import sources_of
from nidsmith.io.spread import for_each_file
from nidsmith.io.streams import is_path, is_pipe
from nidsmith.io.write import check_table_path, write_table
from nidsmith.model.file import load_model
from nidsmith.model.model import Model
from nidsmith.monitor.alerts import Groups, to_eve
from nidsmith.monitor.scoring import ScoredBatch, Scoring
from nidsmith.progress import task
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.alerts import counts_section
from nidsmith.report.document import Document
from nidsmith.report.result import Result, notes_section

LISTED_GROUPS = 20
MAX_NOTES = 100


@dataclass(frozen=True, repr=False)
class Detection(Result):
    """`by_host` has the largest groups of alerts. `table` holds the output, unless it went elsewhere."""

    rows: int
    alerts: int
    by_class: dict[str, int]
    by_host: list[dict[str, Any]]
    path: PathLike | None
    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)
    notes: tuple[str, ...]

    def document(self) -> Document:
        return Document(
            f"{self.alerts:,} alerts in {self.rows:,} flows",
            f"Written to {self.path}" if self.path else "",
            sections=[counts_section(self.by_class, self.by_host), notes_section(self.notes)],
        )


def detect(
    model: PathLike | Model,
    data: Data,
    out: PathLike | None = None,
    *,
    all_rows: bool = False,
    group: bool = False,
    follow: bool = False,
    schema: PathLike | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
    on_rows: Callable[[pl.DataFrame], None] | None = None,
    on_note: Callable[[str], None] | None = None,
    stop: Event | None = None,
) -> Detection:
    """Score flows in input order, and give the alerts, `all_rows`, or each `group` of a host and a class.

    Output goes to `out` and to `on_rows` in batches, and memory then does not depend on the input's size.
    Pipes and, with `follow`, growing files are live: each batch is written at once, until they end or `stop`
    is set. A live group is written when it first appears and again whenever its count gains a digit.
    Live output never replaces an earlier file: `follow` appends to it, and a pipe renames it.
    """
    items = as_items(data)
    live = follow or any(map(is_pipe, items))
    _check_choices(items, all_rows and group, follow and scheduler is not None)
    if follow and out is None and on_rows is None:
        raise InputError("Following never ends, so alerts cannot be kept in memory. Give out or on_rows.")
    refuse_overwrite(out, [model, schema, *items])
    if out is not None:
        check_table_path(out)
    is_eve = out is not None and Path(out).suffix.lower() == ".jsonl" and not (all_rows or group)
    # Explaining an alert costs several times as much as scoring it, so bulk tables go without.
    explain = not group and (is_eve or (out is None and (on_rows is not None or not all_rows)))
    options = ReadOptions(schema=schema and str(Path(schema).absolute()), encoding=encoding)
    scoring = Scoring(load_model(model), options, all_rows, explain, (stop or Event()) if live else None)
    if follow:
        batches = scoring.of_growing(items)
    else:
        batches = for_each_file(scoring.of_input, _split_folders(items) if scheduler else items, scheduler)
    totals, table = _Totals(on_note), None
    frames = totals.counted(batches, group, live)
    frames = _passed_to(on_rows, frames) if on_rows else frames
    frames = map(to_eve, frames) if is_eve else frames
    if out is not None and live and Path(out).suffix.lower() != ".parquet":
        write_live(out, frames, follow, totals.note)
    elif out is not None:
        write_table(out, frames)
    elif on_rows is None:
        table = pl.concat(list(frames) or [pl.DataFrame()], how="diagonal_relaxed")
    for _ in frames:
        pass
    by_host = totals.groups.table().drop_nulls("host").head(LISTED_GROUPS)
    listed = by_host.with_columns(pl.col("first", "last").dt.to_string("%FT%TZ")).to_dicts()
    by_class = dict(sorted(totals.by_class.items()))
    return Detection(totals.flows, totals.by_class.total(), by_class, listed, out, table, tuple(totals.notes))


def _check_choices(items: list[Any], all_and_group: bool, follow_on_cluster: bool) -> None:
    if not items:
        raise InputError("No input was given. Name a capture, a flow file or a folder.")
    if all_and_group:
        raise InputError("--all writes every row and --group one for each host and class. Choose one.")
    if follow_on_cluster:
        raise InputError("--follow runs on this machine only. Leave out --scheduler.")


def _split_folders(items: list[Any]) -> list[Any]:
    """With the files of each folder in its place, so that they can go to different workers."""
    split: list[Any] = []
    for item in items:
        names = (
            [source.name for source in sources_of(item, [])] if is_path(item) and Path(item).is_dir() else []
        )
        split += names if names and all(Path(name).is_file() for name in names) else [item]
    return split


class _Totals:
    def __init__(self, on_note: Callable[[str], None] | None) -> None:
        self.flows, self.by_class, self.groups = 0, Counter[str](), Groups()
        self.notes: dict[str, None] = {}
        self._on_note = on_note

    def counted(self, batches: Iterable[ScoredBatch], group: bool, live: bool) -> Iterator[pl.DataFrame]:
        with task("Scoring flows") as advance:
            for batch in batches:
                table = batch.table.with_columns(batch.table["row"] + self.flows)
                if not group:
                    yield table
                alerts = table.filter(table["alert"])
                grown = self.groups.add(alerts)
                if group and live:
                    yield grown
                self.flows += batch.flows
                self.by_class.update(dict(alerts["class"].value_counts().iter_rows()))
                for note in batch.notes:
                    self.note(note)
                advance(batch.flows)
        if group and not live:
            yield self.groups.table()

    def note(self, note: str) -> None:
        if self._on_note and note not in self.notes:
            self._on_note(note)
        if len(self.notes) < MAX_NOTES:
            self.notes[note] = None


def _passed_to(
    listener: Callable[[pl.DataFrame], None], frames: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        if frame.height:
            listener(frame)
        yield frame
