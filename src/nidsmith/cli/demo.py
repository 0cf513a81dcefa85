from pathlib import Path
from typing import Annotated

from typer import Option

from nidsmith.cli import options
from nidsmith.cli.console import show


def command(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for all files.")] = Path("nidsmith-demo"),
    seed: options.Seed = 0,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Run the main job on simulated traffic, offline.

    \b
    Example:
      nidsmith demo --out first-look
    """
    from nidsmith.commands.demo import demo

    show(demo(out, seed=seed), as_json)
