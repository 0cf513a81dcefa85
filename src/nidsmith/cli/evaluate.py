from typing import Any

from nidsmith.cli import options
from nidsmith.cli.console import show


def command(
    model: options.ModelFile,
    data: options.Data,
    benign_share: options.BenignShare = None,
    config: options.Config = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Measure a model on labelled flows.

    \b
    Example:
      nidsmith evaluate model.nids next-week.csv --benign-share 0.999
    """
    from nidsmith.commands.evaluate import evaluate

    show(evaluate(model, data, benign_share=benign_share, **reading), as_json)
