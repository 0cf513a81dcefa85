"""Where a model came from. It holds no clock time, so the same rows and seed give the same file."""

from dataclasses import dataclass, field
from functools import cache

from nidsmith.model.settings import MAX_ROWS, TrainingSettings
from nidsmith.records import Record
from nidsmith.table.layout import Layout

_FEW_ROWS = 10
_LIBRARIES = ("nidsmith", "numpy", "polars", "lightgbm", "scikit-learn", "jax", "numba")


@dataclass(frozen=True)
class Calibration(Record):
    """How the thresholds were set: of `benign_rows` held-out benign rows, `alarms` raise an alert."""

    false_alarms: float
    benign_rows: int
    alarms: int

    @property
    def notes(self) -> tuple[str, ...]:
        # The rule of three: no alarm in 3 / rate rows is what it takes to show the rate at 95%.
        needed = round(3 / self.false_alarms)
        if self.benign_rows >= needed:
            return ()
        return (
            f"{self.benign_rows:,} benign rows are too few to support a false-alarm rate of "
            f"{self.false_alarms:g}, which takes about {needed:,}. The true rate may be up to "
            f"{min(1, (self.alarms + 3) / self.benign_rows):.2%}. Add benign rows or raise --false-alarms.",
        )


@dataclass(frozen=True)
class Provenance(Record):
    """`rows` counts observed training rows by class. `steps` say what was done besides plain training.

    `new_share` is the share of benign rows that occur just once, and so the chance that a later one is new.
    `network_rows` of the benign rows came from the user's own network, and set the thresholds.
    """

    settings: TrainingSettings
    calibration: Calibration
    rows: dict[str, int]
    fingerprint: str
    layout: Layout = field(default_factory=Layout)
    steps: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    new_share: float = 0.2
    from_episodes: bool = False
    network_rows: int = 0
    # Keys of the public addresses and blocks that the training flows showed to be inside.
    home: tuple[int, ...] = ()
    # At the thresholds that training set, no held-out attack row raised an alert.
    is_blind: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        """What the training rows were too few or too many for."""
        tiny = [f"{name} ({count})" for name, count in list(self.rows.items())[1:] if count < _FEW_ROWS]
        few = f"Too few training rows to learn or measure well: {', '.join(tiny)}. Label more of them."
        novelty = (
            "There are only benign rows, so this is a novelty detector: its alerts have the class Unknown."
        )
        kind, count = self.settings.detector, sum(self.rows.values())
        limit = self.settings.detector_settings.get("max_rows", MAX_ROWS.get(kind, count))
        sampled = f"The {kind} was fitted on a weighted sample of {limit:,} of the {count:,} training rows."
        blind = (
            "This model found no attack in cross-validation: more benign rows than the budget allows score "
            "as high as any attack. Raise --false-alarms, check their labels, or try another --detector."
        )
        return (
            *([blind] if self.is_blind else []),
            *self.calibration.notes,
            *([sampled] if kind in MAX_ROWS and count > limit and len(self.rows) > 1 else []),
            *([few] if tiny else []),
            *([novelty] if len(self.rows) == 1 and not self.from_episodes else []),
        )


@cache
def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in _LIBRARIES}
