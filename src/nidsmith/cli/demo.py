from pathlib import Path
from typing import Annotated

from typer import Option

from nidsmith.cli import options


def command(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for all files.")] = Path("nidsmith-demo"),
    seed: options.Seed = 0,
) -> None:
    """Run the main job on simulated traffic, offline.

    \b
    Example:
      nidsmith demo --out first-look
    """
