import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Option

from nidsmith import progress
from nidsmith.cli import options
from nidsmith.cli.console import say, show
from nidsmith.cli.signals import reload_on_hangup, stop_on_signal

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
            metavar="FILE", help="A .csv, .parquet or .jsonl file, or - for JSON Lines on standard output."
        ),
    ] = None,
    all_rows: Annotated[bool, Option("--all", help="Write every row, not only the alerts.")] = False,
    group: Annotated[bool, Option("--group", help="Write incidents, the most urgent first.")] = False,
    each_alert: Annotated[bool, Option("--alerts", help="Print each alert, not incidents.")] = False,
    home: Annotated[
        list[str] | None,
        Option(metavar="CIDR", help="A range of your own addresses. Default: from the log, or as learnt."),
    ] = None,
    ignore: Annotated[Path | None, Option(metavar="FILE", help="Rules that silence alerts.")] = None,
    format: Annotated[
        str | None, Option(metavar="eve|ecs", help="The shape of JSON Lines. Default: Suricata's EVE.")
    ] = None,
    follow: Annotated[bool, Option("--follow", help="Keep reading as the files grow and rotate.")] = False,
    bookmark: Annotated[
        Path | None, Option(metavar="FILE", help="Where --follow keeps its place. Default: beside --out.")
    ] = None,
    metrics: Annotated[Path | None, Option(metavar="FILE", help="Keep counts here for Prometheus.")] = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Write report.html and report.json here.")
    ] = None,
    schema: options.SchemaFile = None,
    encoding: options.Encoding = None,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run a model on flows or packets, stored or live.

    Without --out, incidents are printed. Ctrl-C ends live input and scores the flows still open.
    SIGHUP opens the output and loads the model again.

    \b
    Examples:
      nidsmith detect model.nids capture.pcap --out alerts.csv
      nidsmith detect model.nids conn.log --follow --group --ignore ignore.toml --out incidents.jsonl
      tcpdump -U -w - | nidsmith detect model.nids -
    """
    as_lines = str(out) == "-" or (out is None and format is not None)
    takes_stdout = as_lines or (out is None and not as_json)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal(inputs, follow))
        reload = stack.enter_context(reload_on_hangup(stop))
        from nidsmith.commands.detect import detect

        if takes_stdout or stop:
            # A progress bar would be torn by the rows, and has no end to show on live input.
            stack.enter_context(
                progress.listening(lambda description, total: nullcontext(lambda steps: None))
            )
        stream = sys.stdout if takes_stdout else sys.stderr if stop else None
        printer = _Printer(stream, as_lines, None if all_rows else format or "eve", live=stop is not None)
        result = detect(
            model,
            inputs,
            None if as_lines else out,
            all_rows=all_rows,
            group=group or (out is None and not (as_lines or all_rows or each_alert)),
            follow=follow,
            home=home or (),
            ignore=ignore,
            format=format,
            metrics=metrics,
            report=report,
            bookmark=bookmark,
            schema=schema,
            encoding=encoding,
            scheduler=scheduler,
            on_rows=printer if out is None or as_lines else None,
            on_note=say if stop else None,
            stop=stop,
            reload=reload,
        )
    show(result, as_json, to_stderr=takes_stdout)


class _Printer:
    def __init__(self, stream: TextIO | None, as_lines: bool, format: str | None, live: bool) -> None:
        self._stream, self._as_lines, self._format, self._live = stream, as_lines, format, live
        self._headings: list[str] = []

    def __call__(self, rows: pl.DataFrame) -> None:
        from nidsmith.monitor.events import encoder
        from nidsmith.report.alerts import alert_lines, incident_lines

        if self._stream is None:
            return
        if self._as_lines:
            self._stream.write(encoder(self._format)(rows).decode() if self._format else rows.write_ndjson())
        elif "row" in rows:
            self._stream.write(alert_lines(rows, with_headings=rows.columns != self._headings))
        else:
            self._stream.write(incident_lines(rows, with_status=self._live))
        self._headings = rows.columns
        self._stream.flush()
