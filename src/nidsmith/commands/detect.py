"""Running a model on flow files, captures, pipes and growing logs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike, atomic_writer, refuse_overwrite, require_folder
from nidsmith.io.following.bookmark import Bookmark, bookmark_beside
from nidsmith.io.following.follower import Follower, check_followable
from nidsmith.io.following.output import Encoder, claimed, live_output
from nidsmith.io.load import Data, Reader, ReadOptions, as_items
from nidsmith.io.sources import sources_of
from nidsmith.io.streams import is_path, is_pipe
from nidsmith.io.write import check_table_path, write_table
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.monitor.events import encoder
from nidsmith.monitor.incidents import Incidents
from nidsmith.monitor.metrics import write_metrics
from nidsmith.monitor.scoring import Scoring, Wanted
from nidsmith.monitor.sensor import Sensor
from nidsmith.monitor.totals import Overview, Totals
from nidsmith.pipeline.conversion import model_for
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.alerts import hosts_table
from nidsmith.report.document import Document, Section, Table
from nidsmith.report.incidents import incident_count, incident_sections
from nidsmith.report.result import REPORT_FILES, Result, notes_section

Listener = Callable[[pl.DataFrame], None]


@dataclass(frozen=True, repr=False)
class Detection(Result):
    """`by_host` has the largest groups of alerts. `table` holds the output, unless it went elsewhere.

    `alerts` leaves out the `silenced` ones. Incidents are gathered only for `group`, `report` or `metrics`.
    """

    rows: int
    alerts: int
    silenced: int
    incidents: int | None
    by_class: dict[str, int]
    by_host: list[dict[str, Any]]
    overview: Overview | None
    path: PathLike | None
    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)
    notes: tuple[str, ...]

    def summary(self) -> Document:
        title = f"{self.alerts:,} alerts in {self.rows:,} flows"
        title += f", and {self.silenced:,} silenced" * bool(self.silenced)
        title += f": {incident_count(self.overview)}" if self.overview else ""
        tables = [Table("", ["Class", "Alerts"], list(self.by_class.items()))]
        tables += [] if self.overview else [hosts_table(self.by_host)]
        sections = [Section("", [table for table in tables if table.rows]), notes_section(self.notes)]
        return Document(title, f"Written to {self.path}" if self.path else "", sections=sections)

    def document(self) -> Document:
        summary = self.summary()
        incidents = incident_sections(self.overview) if self.overview else []
        return replace(summary, sections=[*incidents, *summary.sections])


def detect(
    model: Any,
    data: Data,
    out: PathLike | None = None,
    *,
    all_rows: bool = False,
    group: bool = False,
    follow: bool = False,
    home: str | Sequence[str] = (),
    ignore: PathLike | Mapping[str, Any] | None = None,
    format: str | None = None,
    metrics: PathLike | None = None,
    report: PathLike | None = None,
    bookmark: PathLike | None = None,
    schema: PathLike | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
    on_rows: Listener | None = None,
    on_note: Callable[[str], None] | None = None,
    stop: Event | None = None,
    reload: Event | None = None,
) -> Detection:
    """Score flows in input order, and give the alerts, `all_rows`, or with `group` the incidents.

    Output goes to `out` and to `on_rows` in batches, and memory then does not depend on the input's size.
    Pipes and, with `follow`, growing files are live: each batch is written at once, until they end or `stop`
    is set. Setting `reload` opens the output and loads the model again. Live output never replaces an earlier
    file: `follow` goes on from its `bookmark`, by default beside `out`, and a pipe renames the file.
    """
    items = as_items(data)
    live = follow or any(map(is_pipe, items))
    if follow:
        check_followable(items, encoding)
        bookmark = bookmark or (out and bookmark_beside(out))
    _refuse_if(
        (not items, "No input was given. Name a capture, a flow file or a folder."),
        (all_rows and group, "--all writes every row and --group one for each incident. Choose one."),
        (
            all_rows and format,
            "--format shapes alerts and incidents, and --all writes flat rows. Choose one.",
        ),
        (live and scheduler, "--scheduler needs files that the workers can open, not a pipe or --follow."),
        (bookmark and not follow, "--bookmark keeps the place of --follow. Add that, or leave it out."),
        (
            follow and not (out or on_rows),
            "Following never ends, so alerts cannot be kept. Give out or on_rows.",
        ),
    )
    _check_outputs([out, metrics, bookmark], report, [model, schema, ignore, *items])
    encode = _encoder_for(out, format, all_rows)

    options = ReadOptions(schema=schema and str(Path(schema).absolute()), encoding=encoding)
    loaded, notes = model_for(model, data, options)
    is_explained = encode is not None or (out is None and (on_rows is not None or not all_rows))
    has_incidents = group or metrics is not None or report is not None
    scoring = Scoring(
        loaded,
        Wanted(not group, all_rows, is_explained and not group, has_incidents, report is not None),
        options,
        [home] if isinstance(home, str) else home,
        None if ignore is None else Allowlist(ignore, loaded.verdict_names[1:]),
    )
    totals = Totals(Incidents(live) if has_incidents else None, on_note)
    for note in (*notes, *(scoring.allowlist.notes if scoring.allowlist else ())):
        totals.note(note)
    kept: list[pl.DataFrame] = []
    listener = kept.append if out is None and on_rows is None else _unless_empty(on_rows)
    with ExitStack() as stack:
        stack.enter_context(claimed(out, live))
        if live:
            marks = stack.enter_context(closing(Bookmark(bookmark)))
            output = stack.enter_context(live_output(out, marks, follow, totals.note, encode))
            stop, model_file = stop or Event(), model if is_path(model) else None
            reader = Reader(*scoring.reading, stop=stop)
            follower = Follower(items, reader, marks, out, totals.note) if follow else None
            sensor = Sensor(
                scoring,
                totals,
                reader.tally,
                marks,
                follower,
                output,
                listener,
                group,
                metrics,
                model_file,
                reload or Event(),
            )
            sensor.run(follower.flows(stop) if follower else reader.read_with_pauses(items))
        else:
            batches = scoring.of_files(_split_folders(items) if scheduler else items, scheduler)
            _write(out, _heard(listener, totals.rows_of(batches, group)), encode)
            if metrics is not None:
                write_metrics(metrics, totals)

    overview = totals.overview() if has_incidents else None
    result = Detection(
        totals.flows,
        totals.by_class.total(),
        totals.silenced,
        overview.incidents if overview else None,
        dict(sorted(totals.by_class.items())),
        totals.by_host(),
        overview,
        out,
        pl.concat(kept or [pl.DataFrame()], how="diagonal_relaxed")
        if out is None and on_rows is None
        else None,
        totals.all_notes(),
    )
    if report is not None:
        result.write_report(report)
    return result


def _refuse_if(*faults: tuple[object, str]) -> None:
    for is_present, message in faults:
        if is_present:
            raise InputError(message)


def _check_outputs(files: list[PathLike | None], report: PathLike | None, inputs: list[Any]) -> None:
    outputs = [file for file in files if file is not None]
    if report is not None:
        require_folder(report)
        outputs += [Path(report, name) for name in REPORT_FILES]
    if len({Path(file).resolve() for file in outputs}) < len(outputs):
        raise InputError("Two of --out, --metrics, --bookmark and --report name one file. Give each its own.")
    for file in outputs:
        refuse_overwrite(file, inputs)


def _encoder_for(out: PathLike | None, format: str | None, all_rows: bool) -> Encoder | None:
    """None for CSV, Parquet and flat JSON Lines."""
    suffix = Path(out).suffix.lower() if out is not None else ""
    if format is not None:
        if suffix in (".csv", ".parquet"):
            raise InputError(f"--format writes JSON Lines, which {out} is not. End its name in .jsonl.")
        return encoder(format)
    if out is not None:
        check_table_path(out)
    return encoder("eve") if suffix == ".jsonl" and not all_rows else None


def _unless_empty(listener: Listener | None) -> Listener:
    return lambda rows: listener(rows) if listener and rows.height else None


def _heard(listener: Listener, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        listener(frame)
        yield frame


def _write(out: PathLike | None, frames: Iterator[pl.DataFrame], encode: Encoder | None) -> None:
    if out is None:
        for _ in frames:
            pass
    elif encode is None:
        write_table(out, frames)
    else:
        with atomic_writer(out) as file:
            file.writelines(map(encode, frames))


def _split_folders(items: list[Any]) -> list[Any]:
    """With the files of each folder in its place, so that they can go to different workers."""
    split: list[Any] = []
    for item in items:
        names = (
            [source.name for source in sources_of(item, [])] if is_path(item) and Path(item).is_dir() else []
        )
        split += names if names and all(Path(name).is_file() for name in names) else [item]
    return split
