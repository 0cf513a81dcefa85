from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nidsmith.cli.console import show
from nidsmith.cli.options import Config, Json, Scheduler
from nidsmith.cli.signals import stop_on_signal

Meter = Annotated[
    str, Option("--meter", metavar="PROFILE", help="corrected, or cic2017 for the original dataset's quirks.")
]
TableOut = Annotated[Path, Option("--out", metavar="FILE", help="A .csv, .parquet or .jsonl file.")]


def command(
    captures: Annotated[
        list[str],
        Argument(
            metavar="CAPTURE...", help="pcap or pcapng files, gzipped or not; folders; - for standard input."
        ),
    ],
    out: TableOut,
    meter: Meter = "corrected",
    scheduler: Scheduler = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Turn captures into a table of flows.

    \b
    Example: nidsmith flows capture.pcap --out flows.csv
    """
    from nidsmith.commands.flows import flows

    with stop_on_signal(captures) as stop:
        result = flows(captures, out, meter=meter, scheduler=scheduler, stop=stop)
    show(result, as_json)
