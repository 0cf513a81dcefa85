from typing import Any

from nidsmith.cli import options


def command(
    data: options.Data,
    out: options.ModelOut,
    network: options.Network = None,
    shift: options.Shift = "declared",
    detector: options.Detector = "boost",
    augment: options.Augment = "none",
    amount: options.Amount = None,
    false_alarms: options.FalseAlarms = 0.001,
    benign_share: options.BenignShare = None,
    split: options.Split = None,
    seed: options.Seed = 0,
    class_weights: options.ClassWeights = True,
    without_features: options.WithoutFeatures = None,
    without_heads: options.WithoutHeads = None,
    context: options.WithContext = True,
    ignore: options.Ignore = None,
    **reading: Any,
) -> None:
    """Train a detector on flows, with or without labels.

    Traffic without labels is taken as mostly benign. All rows are used, unless --split holds a fifth out.

    \b
    Example:
      nidsmith train flows.csv --false-alarms 0.002 --out model.nids
    """
