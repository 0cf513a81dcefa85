from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options
from nidsmith.cli.console import show
from nidsmith.errors import InputError
from nidsmith.synthesis.registry import DEFAULT_METHOD, METHODS


def command(
    data: options.Data,
    class_name: Annotated[
        str | None, Option("--class", metavar="NAME", help="A class, or one of the file's own labels.")
    ] = None,
    rows: Annotated[
        int, Option("--rows", metavar="N", help="How many rows to make.", show_default=False)
    ] = 0,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="A .csv, .parquet or .jsonl file.")
    ] = None,
    save: Annotated[
        Path | None, Option("--save", metavar="FILE", help="Save the fitted method, to give as DATA later.")
    ] = None,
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
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Make new, valid rows of one class, in the input's own columns.

    \b
    Examples:
      nidsmith synth flows.csv --class Botnet --rows 5000 --out botnet.csv --save botnet.synth
      nidsmith synth botnet.synth --rows 5000 --seed 1 --out more.csv
    """
    from nidsmith.commands.synth import synth

    if out is None and (rows or save is None):
        raise InputError("Give --rows and --out, a file for the rows, or --save to keep the method alone.")
    chosen: dict[str, Any] = {
        "method": method,
        "quality": quality,
        "report": report,
        "false_alarms": false_alarms,
        "seed": seed,
    }
    show(synth(data, class_name, rows, out, save=save, **chosen, **reading), as_json)
