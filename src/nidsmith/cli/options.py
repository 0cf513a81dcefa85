"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from nidsmith.cli.config import apply_config
from nidsmith.synthesis.registry import AUGMENT_CHOICES

Data = Annotated[
    list[str],
    Argument(metavar="DATA...", help="Files, folders, zips, or the dataset name nsl-kdd or cic-ids2017."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
ModelOut = Annotated[Path, Option("--out", metavar="MODEL", help="Where to save the model.")]

Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The label column.")]
Benign = Annotated[
    list[str] | None,
    Option("--benign", metavar="VALUE", help="A label of harmless rows. May be repeated."),
]
SchemaFile = Annotated[
    Path | None,
    Option("--schema", metavar="FILE", help="A schema saved by 'inspect'."),
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as windows-1252.")
]
READING = {"label": Label, "benign": Benign, "schema": SchemaFile, "encoding": Encoding}

Seed = Annotated[
    int, Option("--seed", min=0, max=2**31 - 1, metavar="N", help="The same seed gives the same result.")
]
FalseAlarms = Annotated[
    float, Option("--false-alarms", metavar="RATE", help="The share of benign flows that may raise an alert.")
]
BenignShare = Annotated[
    float | None,
    Option("--benign-share", metavar="SHARE", help="The share of benign flows in your live traffic."),
]
Detector = Annotated[
    str,
    Option(
        "--detector",
        metavar="KIND",
        help='boost, forest, tree, knn, svm or mlp; with settings, \'{"name": "tree", "max_depth": 8}\'.',
    ),
]
Amount = Annotated[
    float | None, Option("--amount", metavar="N", help="Add N synthetic rows for each real one, unvalidated.")
]
ClassWeights = Annotated[bool, Option("--class-weights/--no-class-weights", help="Weight rare classes up.")]
WithContext = Annotated[
    bool,
    Option("--context/--no-context", help="Use what hosts did before, in logs with addresses and times."),
]
Network = Annotated[
    list[str] | None,
    Option("--network", metavar="TRAFFIC", help="Your own unlabelled captures or logs. May be repeated."),
]
Shift = Annotated[
    str,
    Option("--shift", metavar="HOW", help="Shifted rows: declared, transport, both or none."),
]
WithoutFeatures = Annotated[
    list[str] | None,
    Option("--without-features", metavar="NAME", help="A feature to leave out. May be repeated."),
]
WithoutHeads = Annotated[
    list[str] | None,
    Option(
        "--without-heads", metavar="KIND", help="novelty, guard, retrained, travelling or rare. Repeatable."
    ),
]
Augment = Annotated[
    str,
    Option(
        "--augment", metavar="METHOD", help=f"Synthetic rows for rare classes: {', '.join(AUGMENT_CHOICES)}."
    ),
]
Split = Annotated[
    str | None,
    Option(
        "--split", metavar="HOW", help="time, random or group:COLUMN. Default: time, where rows have times."
    ),
]
ThreatModel = Annotated[
    str | None,
    Option("--threat-model", metavar="FILE", help="What an attacker may change: a file or a built-in name."),
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _load_config(context: Context, path: Path | None) -> Path | None:
    if path is not None:
        apply_config(context, path)
    return path


Config = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        help="Options from a JSON or TOML file. The command line wins.",
        is_eager=True,
        callback=_load_config,
    ),
]
Ignore = Annotated[
    Path | None, Option(metavar="FILE", help="The rules of 'detect --ignore'. What they match is benign.")
]
