"""What a user chooses about training."""

from dataclasses import dataclass

from nidsmith.errors import InputError
from nidsmith.records import Record

DETECTORS = ("boost", "forest", "tree", "knn", "svm", "mlp")
# Beyond these, a detector is fitted on a weighted sample. An SVM's cost grows with the square of its rows.
MAX_ROWS = {"knn": 200_000, "svm": 64_000, "mlp": 250_000}
DEFAULT_FALSE_ALARMS = 0.001
SHIFT_CHOICES = ("declared", "transport", "both", "none")


@dataclass(frozen=True)
class TrainingSettings(Record):
    """`false_alarms` is the share of benign flows that may raise an alert.

    With `benign_share`, the share of benign flows in live traffic, a class gets a stricter threshold of its
    own where that raises its F1 at that share. `shift` says how attack rows are moved to other networks.
    """

    detector: str = "boost"
    false_alarms: float = DEFAULT_FALSE_ALARMS
    seed: int = 0
    benign_share: float | None = None
    class_weights: bool = True
    shift: str = SHIFT_CHOICES[0]

    def __post_init__(self) -> None:
        if self.detector not in DETECTORS:
            raise InputError(f"There is no detector {self.detector!r}. Choose one of {', '.join(DETECTORS)}.")
        if self.shift not in SHIFT_CHOICES:
            raise InputError(f"--shift is {self.shift!r}, but must be one of {', '.join(SHIFT_CHOICES)}.")
        check_share("--false-alarms", self.false_alarms)
        check_share("--benign-share", self.benign_share)
        if not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}, but must be from 0 to {2**31 - 1}.")


def check_share(option: str, share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise InputError(f"{option} is {share}, but must lie between 0 and 1. For 1%, write 0.01.")
