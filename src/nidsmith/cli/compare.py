from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options
from nidsmith.cli.console import show


def _many(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} May be repeated.")


def command(
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for results.csv and the report.")],
    config: Annotated[
        Path | None,
        Option(metavar="GRID", help="A JSON or TOML file with train's options as keys, and lists."),
    ] = None,
    detector: Annotated[list[str] | None, _many("KIND", "A detector.")] = None,
    augment: Annotated[list[str] | None, _many("METHOD", "A method of synthetic rows, or none.")] = None,
    amount: Annotated[list[str] | None, _many("N", "Synthetic rows for each real one. Default: 4.")] = None,
    seed: Annotated[list[int] | None, _many("N", "A seed.")] = None,
    false_alarms: Annotated[list[float] | None, _many("RATE", "The budget. Default: 0.001.")] = None,
    split: Annotated[list[str] | None, _many("HOW", "time, random or group:COLUMN.")] = None,
    leave_out: Annotated[
        list[str] | None, _many("LABEL", "Test on an attack label unseen, or 'each'.")
    ] = None,
    test: Annotated[list[str] | None, _many("DATA", "Test rows, instead of a split.")] = None,
    network: options.Network = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Compare detectors and augmenters on the same splits.

    Every combination is trained and tested. Run it again to finish an interrupted comparison.

    \b
    Example:
      nidsmith compare flows.csv --detector tree --detector boost --seed 0 --seed 1 --out study
    """
    given = {name: value for name, value in locals().items() if name not in ("as_json", "reading")}
    from nidsmith.commands.compare import compare

    show(compare(**given, **reading), as_json)
