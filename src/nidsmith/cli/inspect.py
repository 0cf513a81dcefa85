"""nidsmith inspect"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nidsmith.cli import options

SaveSchema = Annotated[
    Path | None,
    Option(
        "--save-schema",
        metavar="FILE",
        help="Save the columns' roles and kinds, to edit and give to --schema.",
    ),
]


def command(
    data: options.Data,
    save_schema: SaveSchema = None,
    **reading: Any,
) -> None:
    """Show a table's format, classes, faults and leaks.

    Reports the format and meter, class counts, duplicates, conflicting labels, bad values, and columns that
    give the label away.

    \b
    Example:
      nidsmith inspect flows.csv --save-schema schema.toml
    """
