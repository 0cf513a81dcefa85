from pathlib import Path
from typing import Annotated

from typer import Option

from nidsmith.cli import options


def command(
    model: options.ModelFile,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The .onnx file to write.")],
) -> None:
    """Write a tree model as an ONNX file, with its thresholds.

    \b
    Example:
      nidsmith export model.nids --out model.onnx
    """
