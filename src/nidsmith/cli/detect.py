import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Option

from nidsmith import progress
from nidsmith.cli import options
from nidsmith.cli.console import say, show
from nidsmith.cli.signals import stop_on_signal

if TYPE_CHECKING:
    import polars as pl


def command(
    model: options.ModelFile,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Flow files, captures, folders, or - for standard input."),
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A .csv, .parquet or .jsonl (EVE) file, or - for JSON Lines on standard output.",
        ),
    ] = None,
    all_rows: Annotated[bool, Option("--all", help="Write every row, not only the alerts.")] = False,
    group: Annotated[bool, Option("--group", help="Write a row for each source host and class.")] = False,
    follow: Annotated[bool, Option("--follow", help="Keep reading as the files grow and rotate.")] = False,
    schema: options.SchemaFile = None,
    encoding: options.Encoding = None,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run a model on flows or packets, stored or live.

    Without --out, alerts are printed as a table. Ctrl-C ends live input and scores the flows still open.

    \b
    Examples:
      nidsmith detect model.nids capture.pcap --out alerts.csv
      nidsmith detect model.nids conn.log --follow --out alerts.jsonl
      tcpdump -U -w - | nidsmith detect model.nids -
    """
    from nidsmith.commands.detect import detect

    as_lines = str(out) == "-"
    takes_stdout = as_lines or (out is None and not as_json)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal(inputs, follow))
        if takes_stdout or stop:
            # A progress bar would be torn by the rows, and has no end to show on live input.
            stack.enter_context(
                progress.listening(lambda description, total: nullcontext(lambda steps: None))
            )
        stream = sys.stdout if takes_stdout else sys.stderr if stop else None
        result = detect(
            model,
            inputs,
            None if as_lines else out,
            all_rows=all_rows,
            group=group,
            follow=follow,
            schema=schema,
            encoding=encoding,
            scheduler=scheduler,
            on_rows=_Printer(stream, as_lines, not (all_rows or group)) if out is None or as_lines else None,
            on_note=say if stop else None,
            stop=stop,
        )
    show(result, as_json, to_stderr=takes_stdout)


class _Printer:
    def __init__(self, stream: TextIO | None, as_lines: bool, are_alerts: bool) -> None:
        self._stream, self._as_lines, self._are_alerts = stream, as_lines, are_alerts
        self._headings: list[str] = []

    def __call__(self, rows: "pl.DataFrame") -> None:
        from nidsmith.monitor.alerts import to_eve
        from nidsmith.report.alerts import alert_lines

        if self._stream is None:
            return
        if self._as_lines:
            self._stream.write((to_eve(rows) if self._are_alerts else rows).write_ndjson())
        else:
            self._stream.write(alert_lines(rows, with_headings=rows.columns != self._headings))
        self._headings = rows.columns
        self._stream.flush()
