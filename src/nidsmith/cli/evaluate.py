from nidsmith.cli import options
from nidsmith.cli.console import show


def command(
    model: options.ModelFile,
    data: options.Data,
    benign_share: options.BenignShare = None,
    label: options.Label = None,
    benign: options.Benign = None,
    schema: options.SchemaFile = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Measure a model on labelled flows.

    \b
    Example:
      nidsmith evaluate model.nids next-week.csv --benign-share 0.999
    """
    from nidsmith.commands.evaluate import evaluate

    show(evaluate(model, data, benign_share=benign_share, label=label, benign=benign, schema=schema), as_json)
