from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nidsmith.cli.flows import Meter, TableOut
from nidsmith.cli.options import Encoding, SchemaFile


def command(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Captures, flow logs, folders, or - for standard input.")
    ],
    rules: Annotated[Path, Option("--rules", metavar="FILE", help="The rules, in TOML or JSON.")],
    out: TableOut,
    meter: Meter = "corrected",
    schema: SchemaFile = None,
    encoding: Encoding = None,
) -> None:
    """Label flows by their addresses, ports and times.

    The first rule that matches gives the label; other flows are Benign. One condition is enough.

    \b
    Example: nidsmith label conn.log --rules rules.toml --out labelled.csv
      [[rules]]
      label = "DoS"
      source = ["203.0.113.9", "198.51.100.0/24"]
      destination = "10.0.2.1"
      ports = [80, 443]
      protocol = "tcp"
      start = 2025-03-03T09:00:00Z
      end = 2025-03-03T09:30:00Z
    """
