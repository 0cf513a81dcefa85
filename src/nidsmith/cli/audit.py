from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options

SaveRows = Annotated[
    Path | None,
    Option(
        "--save-rows", metavar="FILE", help="Write the evasive rows, in the input's own columns and units."
    ),
]


def command(
    model: options.ModelFile,
    data: options.Data,
    threat_model: options.ThreatModel = None,
    save_rows: SaveRows = None,
    seed: options.Seed = 0,
    **reading: Any,
) -> None:
    """Measure how easily a model is evaded, and what is proved.

    It changes feature rows within a threat model, and sends no traffic. Give labelled rows that the model
    was not fitted on, benign ones among them.

    \b
    Example:
      nidsmith audit model.nids next-week.csv --save-rows evasive.csv
    """
