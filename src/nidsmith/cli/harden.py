from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options

FalseAlarms = Annotated[
    float | None,
    Option("--false-alarms", metavar="RATE", help="A new false-alarm budget. Default: the model's."),
]


def command(
    model: options.ModelFile,
    data: options.Data,
    out: options.ModelOut,
    threat_model: options.ThreatModel = None,
    false_alarms: FalseAlarms = None,
    split: options.Split = None,
    seed: options.Seed = 0,
    without_heads: options.WithoutHeads = None,
    **reading: Any,
) -> None:
    """Make a model hold against evasion, within its false-alarm budget.

    DATA is the model's training data, or new labelled rows. A fifth is held out, to audit both models.

    \b
    Example:
      nidsmith harden model.nids flows.csv --out hardened.nids
    """
