from typing import Any

from nidsmith.cli import options


def command(
    model: options.ModelFile,
    data: options.Data,
    benign_share: options.BenignShare = None,
    **reading: Any,
) -> None:
    """Measure a model on labelled flows.

    \b
    Example:
      nidsmith evaluate model.nids next-week.csv --benign-share 0.999
    """
