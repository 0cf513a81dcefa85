from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nidsmith.cli import options
from nidsmith.cli.console import say, show


def command(
    paper: Annotated[str, Argument(metavar="PAPER", help="augmentation or evasion.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="Where to write report.html and report.json.")],
    data: Annotated[
        str | None,
        Option("--data", metavar="DIR", help="The dataset's folder, zip or file. Default: download it."),
    ] = None,
    seeds: Annotated[
        list[int] | None,
        Option("--seed", "--seeds", metavar="N", help="Default: 0, 1 and 2."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", "--methods", metavar="METHOD", help="A synthesizer, as for 'synth'."),
    ] = None,
    multiples: Annotated[
        list[int] | None,
        Option(
            "--multiple", "--multiples", metavar="N", help="Augmentation: generated rows for each real one."
        ),
    ] = None,
    detectors: Annotated[
        list[str] | None,
        Option("--detector", "--detectors", metavar="KIND", help="Evasion: mlp, forest, knn, tree or svm."),
    ] = None,
    attacks: Annotated[
        list[str] | None,
        Option(
            "--attack", "--attacks", "--attack-class", metavar="NAME", help="Evasion: DoS, Probe or R2L+U2R."
        ),
    ] = None,
    optimizers: Annotated[
        list[str] | None, Option("--optimizer", "--optimizers", metavar="NAME", help="Evasion: adam or sgd.")
    ] = None,
    epochs: Annotated[int | None, Option("--epochs", metavar="N", help="Evasion: 32 by default.")] = None,
    batch_size: Annotated[
        int | None, Option("--batch-size", metavar="N", help="Evasion: 32 by default.")
    ] = None,
    trees: Annotated[
        int | None, Option("--trees", metavar="N", help="The forest's: 25, or 10 for evasion.")
    ] = None,
    retain: Annotated[
        bool | None, Option("--retain/--no-retain", help="Evasion: keep each attack's functional features.")
    ] = None,
    restore_after: Annotated[
        bool | None,
        Option("--restore-after", help="Evasion: the GAN learns on all features; kept ones are put back."),
    ] = None,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Rerun a published study, and set its figures beside ours.

    augmentation: GAN rows for the Botnet class of CIC-IDS2017 (Zhao, Fok and Thing).

    evasion: a GAN against five detectors on NSL-KDD (Mari, Zinca and Dobrota).

    Each takes several minutes. Options with a plural may be repeated, and are lists in --config.

    \b
    Example:
      nidsmith reproduce evasion --data nsl-kdd/ --detector forest --attack DoS --seed 0 --out evasion/
    """
    from nidsmith.papers.reproduction import reproduce

    settings = {
        "seeds": seeds,
        "methods": methods,
        "multiples": multiples,
        "detectors": detectors,
        "attacks": attacks,
        "optimizers": optimizers,
        "epochs": epochs,
        "batch_size": batch_size,
        "trees": trees,
        "retain": retain,
        "restore_after": restore_after,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    show(reproduce(paper, data, out, scheduler, **given), as_json)
    say(f"The report, with its charts, is {out / 'report.html'}.")
