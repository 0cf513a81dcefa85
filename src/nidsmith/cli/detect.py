from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nidsmith.cli import options
from nidsmith.cli.console import show


def command(
    model: options.ModelFile,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Flow files.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="A .csv, .parquet or .jsonl file.")] = None,
    all_rows: Annotated[bool, Option("--all", help="Write every row, not only the alerts.")] = False,
    schema: options.SchemaFile = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run a model on flows.

    \b
    Example:
      nidsmith detect model.nids today.csv --out alerts.csv
    """
    from nidsmith.workflow.detection import detect

    show(detect(model, inputs, out, all_rows=all_rows, schema=schema), as_json)
