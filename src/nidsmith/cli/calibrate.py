from typing import Annotated, Any

from typer import Argument, Option

from nidsmith.cli import options


def command(
    model: options.ModelFile,
    data: Annotated[list[str], Argument(metavar="BENIGN...", help="Flow files or captures without attacks.")],
    out: options.ModelOut,
    false_alarms: Annotated[
        float | None, Option(metavar="RATE", help="The share that may raise an alert. Default: the model's.")
    ] = None,
    seed: options.Seed = 0,
    **reading: Any,
) -> None:
    """Reset a model's thresholds on your own benign traffic.

    \b
    Example:
      nidsmith calibrate model.nids quiet-day.pcap --out ours.nids
    """
