from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options
from nidsmith.cli.console import show
from nidsmith.synthesis.registry import DEFAULT_METHOD, METHODS


def command(
    data: options.Data,
    name: Annotated[str, Option("--class", metavar="NAME", help="A class, or one of the file's own labels.")],
    rows: Annotated[int, Option("--rows", metavar="N", help="How many rows to make.")],
    out: Annotated[Path, Option("--out", metavar="FILE", help="A .csv, .parquet or .jsonl file.")],
    method: Annotated[
        str, Option("--method", metavar="METHOD", help=f"{', '.join(METHODS)}.")
    ] = DEFAULT_METHOD,
    quality: Annotated[
        bool, Option(help="Measure the method on held-out rows, which takes two more fits.")
    ] = True,
    report: Annotated[
        Path | None,
        Option("--report", metavar="DIR", help="Write report.html, with charts, and report.json."),
    ] = None,
    false_alarms: options.FalseAlarms = 0.001,
    seed: options.Seed = 0,
    config: options.Config = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Make new, valid rows of one class, in the input's own columns.

    \b
    Example:
      nidsmith synth flows.csv --class Botnet --rows 5000 --out botnet.csv
    """
    from nidsmith.commands.synth import synth

    result = synth(
        data,
        name,
        rows,
        out,
        method=method,
        quality=quality,
        report=report,
        false_alarms=false_alarms,
        seed=seed,
        **reading,
    )
    show(result, as_json)
