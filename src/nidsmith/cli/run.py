from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options


def command(
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the model and the report.")],
    test: Annotated[
        list[str] | None, Option(metavar="DATA", help="Test rows. Default: a fifth of DATA is held out.")
    ] = None,
    network: options.Network = None,
    shift: options.Shift = "declared",
    detector: options.Detector = "boost",
    augment: options.Augment = "auto",
    amount: options.Amount = None,
    false_alarms: options.FalseAlarms = 0.001,
    benign_share: options.BenignShare = None,
    threat_model: options.ThreatModel = None,
    split: options.Split = None,
    seed: options.Seed = 0,
    class_weights: options.ClassWeights = True,
    without_features: options.WithoutFeatures = None,
    without_heads: options.WithoutHeads = None,
    context: options.WithContext = True,
    ignore: options.Ignore = None,
    **reading: Any,
) -> None:
    """Split, train, augment, audit, harden and report.

    Writes model.nids, report.html and report.json. Traffic without labels is taken as mostly benign, and
    attacks are learnt from made-up episodes.

    \b
    Examples:
      nidsmith run conn.log --out results
      nidsmith run flows.csv --false-alarms 0.002 --out results
    """
