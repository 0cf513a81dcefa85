"""`reproduce`: rerun one of the two papers and set its figures beside ours."""

from typing import Any

from nidsmith.errors import InputError
from nidsmith.files import PathLike, require_folder
from nidsmith.io.load import Data
from nidsmith.papers.augmentation.report import AugmentationReproduction
from nidsmith.papers.augmentation.settings import AugmentationSettings
from nidsmith.papers.evasion.report import EvasionReproduction
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.finding import read_cic_ids2017, read_nsl_kdd
from nidsmith.records import parse

_SETTINGS: dict[str, type] = {"augmentation": AugmentationSettings, "evasion": EvasionSettings}


def reproduce(
    paper: str,
    data: Data | None = None,
    out: PathLike | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> AugmentationReproduction | EvasionReproduction:
    """Rerun "augmentation" or "evasion", and write report.html and report.json into the folder `out`.

    `data` is the dataset's file, zip or folder, or a folder above it; without it, the dataset is downloaded.
    `settings` are the fields of AugmentationSettings or EvasionSettings, and `scheduler` is the address of a
    Dask cluster. With the defaults, either paper takes several minutes, and the full CIC-IDS2017 far longer.
    """
    if paper not in _SETTINGS:
        raise InputError(f"There is no paper {paper!r}. Choose {' or '.join(_SETTINGS)}.")
    defaults = vars(_SETTINGS[paper]())
    if unknown := sorted(settings.keys() - defaults.keys()):
        raise InputError(f"The {paper} paper has no setting {unknown[0]!r}. It has {', '.join(defaults)}.")
    given = {
        name: [value] if isinstance(defaults[name], tuple) and isinstance(value, str | int) else value
        for name, value in settings.items()
    }
    chosen: AugmentationSettings | EvasionSettings = parse(_SETTINGS[paper], given, f"reproduce {paper}")
    if out is not None:
        require_folder(out)
    result: AugmentationReproduction | EvasionReproduction
    if isinstance(chosen, EvasionSettings):
        result = EvasionReproduction.run(*read_nsl_kdd(data), chosen, scheduler)
    else:
        result = AugmentationReproduction.run(read_cic_ids2017(data), chosen, scheduler)
    if out is not None:
        result.write_report(out)
    return result
