from typing import Annotated, Any

from typer import Argument, Option

from nidsmith.cli import options
from nidsmith.cli.console import show


def command(
    model: options.ModelFile,
    data: Annotated[list[str], Argument(metavar="BENIGN...", help="Flow files or captures without attacks.")],
    out: options.ModelOut,
    false_alarms: Annotated[
        float | None, Option(metavar="RATE", help="The share that may raise an alert. Default: the model's.")
    ] = None,
    seed: options.Seed = 0,
    config: options.Config = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Reset a model's thresholds on your own benign traffic.

    \b
    Example:
      nidsmith calibrate model.nids quiet-day.pcap --out ours.nids
    """
    from nidsmith.commands.calibrate import calibrate

    result = calibrate(model, data, out, false_alarms=false_alarms, seed=seed, **reading)
    show(result, as_json)
