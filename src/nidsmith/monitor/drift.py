"""Telling, seldom, that traffic has become unlike the benign rows that a model was made for."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.features.derived import CONTEXT
from nidsmith.model.baseline import WINDOW_ROWS
from nidsmith.model.model import Model
from nidsmith.phrases import listing

_FEWEST_ROWS = 100
# Drift has to last, in windows and on the flows' own clock. Short flows close first on live input, too.
_LASTING_WINDOWS, _LASTING_US = 3, 10 * 60 * 10**6
_WINDOWS_TO_RECOVER = 20
# A large batch is looked at in these windows only, counted back from its end.
_WINDOWS_BACK = (648, 216, 72, 24, 8, 3, 2, 1)
# The unfamiliar share of the mean feature that counts as drift. Much less does if alerts are many as well.
_FAR, _FAR_WITH_ALERTS = 0.25, 0.025
_MANY_ALERTS, _MANY_BUDGETS = 0.02, 5
# From bytes to bits is the smallest change of unit.
_LEAST_POWER, _LEAST_UNFAMILIAR = np.log10(7), 0.12


@dataclass(frozen=True)
class _Window:
    """`level` is 1 at the limit. `powers` of ten are given for the features that seem to have a new unit."""

    level: float
    unfamiliar: np.ndarray
    powers: dict[int, float]


class DriftMonitor:
    """Judges a stream by its latest windows, in constant memory. An attack that alerts is no drift."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._windows: deque[_Window] = deque(maxlen=_LASTING_WINDOWS)
        self._waiting: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._waiting_rows = self._calm = 0
        self._since: int | None = None
        self._told: set[int | None] = set()

    @property
    def level(self) -> float:
        """How far the latest traffic is from the baseline. Drift starts at 1."""
        level = min((window.level for window in self._windows), default=0.0)
        return max(level, 1.0) if self._rescaled() else level

    def update(
        self,
        rows: np.ndarray,
        alert: np.ndarray,
        times: pl.Series | None = None,
        benign: np.ndarray | None = None,
    ) -> tuple[str, ...]:
        """Notes on drift that has just begun. If it is known which rows are `benign`, only those count."""
        harmless = ~alert
        if benign is not None:
            rows, alert, harmless = rows[benign], alert[benign], benign[benign]
            times = None if times is None else times.filter(benign)
        if len(rows) < WINDOW_ROWS * _LASTING_WINDOWS:
            self._waiting.append((rows, alert, harmless))
            self._waiting_rows += len(rows)
            if self._waiting_rows < WINDOW_ROWS:
                return ()
            rows, alert, harmless = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_rows = [], 0
        count = len(rows) // WINDOW_ROWS
        notes: tuple[str, ...] = ()
        clock = () if times is None else times.dt.epoch("us").drop_nulls().to_numpy()
        for back in (back for back in _WINDOWS_BACK if back <= count):
            part = slice(len(rows) * (count - back) // count, len(rows) * (count - back + 1) // count)
            self._examine(rows[part], alert[part], harmless[part])
            now = int(clock[(len(clock) - 1) * part.stop // len(rows)]) if len(clock) else 0
            since = self._since = None if self._windows[-1].level < 1 else self._since or now
            if len(self._windows) == _LASTING_WINDOWS:
                notes += self._news(since is not None and not 0 < abs(now - since) < _LASTING_US)
        return notes

    def finish(self) -> tuple[str, ...]:
        """Notes on drift that lasted to the end of the input, however briefly by the clock."""
        if self._waiting_rows and not self._windows:
            self._examine(*map(np.concatenate, zip(*self._waiting, strict=True)))
        return self._news(True)

    def _examine(self, rows: np.ndarray, alert: np.ndarray, harmless: np.ndarray) -> None:
        baseline, features = self._model.baseline, self._model.schema.features
        # A new unit may make every row alert.
        is_measurable = harmless.sum() >= _FEWEST_ROWS
        rows = rows[harmless] if is_measurable else rows
        unfamiliar = _unfamiliar(self._model, rows)
        powers = {
            int(index): power
            for index in np.flatnonzero(unfamiliar > _LEAST_UNFAMILIAR)
            if not features[index].is_nominal
            and abs(power := baseline.scale(int(index), rows[:, index])) > _LEAST_POWER
        }
        # On another network, everything is different.
        if (
            powers
            and _distance(
                self._model, np.where(np.isin(range(len(features)), list(powers)), np.nan, unfamiliar)
            )
            > _FAR
        ):
            powers = {}
        is_noisy = alert.mean() > max(
            _MANY_ALERTS, _MANY_BUDGETS * self._model.provenance.calibration.false_alarms
        )
        level = _distance(self._model, unfamiliar) / (_FAR_WITH_ALERTS if is_noisy else _FAR)
        self._windows.append(_Window(level if is_measurable else 0.0, np.nan_to_num(unfamiliar), powers))
        self._calm = self._calm + 1 if level < 1 and not powers else 0
        if self._calm == _WINDOWS_TO_RECOVER:
            self._told.clear()

    def _rescaled(self) -> dict[int, float]:
        latest = self._windows[-1].powers if self._windows else {}
        return {
            index: power for index, power in latest.items() if all(index in w.powers for w in self._windows)
        }

    def _news(self, has_lasted: bool) -> tuple[str, ...]:
        names, rescaled = self._model.schema.names, self._rescaled()
        if new := [index for index in rescaled if index not in self._told]:
            self._told |= {*new, None}
            power, verb = rescaled[new[0]], "is" if len(new) == 1 else "are"
            change = f"{float(f'{10 ** abs(power):.1g}'):,.0f} times {'larger' if power > 0 else 'smaller'}"
            return (
                f"Drift: {listing(repr(names[index]) for index in new)} {verb} out of range, about {change} "
                "than in the model's benign rows. If the unit has changed, the verdicts are wrong until you "
                "convert it back.",
            )
        if not has_lasted or self.level < 1 or None in self._told:
            return ()
        self._told.add(None)
        furthest = np.argsort(-sum(window.unfamiliar for window in self._windows), kind="stable")[:3]
        return (
            "Drift: this traffic is far from the model's benign rows, most in "
            f"{', '.join(names[index] for index in furthest)}. The false-alarm rate may not hold. Run "
            "'nidsmith calibrate' on benign traffic from this network, or train on it.",
        )


def is_from_elsewhere(model: Model, benign_rows: np.ndarray) -> bool:
    """Whether these rows as a whole are unlike those of the model's baseline."""
    if len(benign_rows) < _FEWEST_ROWS:
        return False
    sample = benign_rows[:: len(benign_rows) // (40 * WINDOW_ROWS) + 1]
    return _distance(model, _unfamiliar(model, sample)) > _FAR_WITH_ALERTS


def _unfamiliar(model: Model, rows: np.ndarray) -> np.ndarray:
    """Context is left out: it starts empty with every input, and it follows from the rest."""
    is_context = [name in CONTEXT.index for name in model.schema.names]
    return np.where(is_context, np.nan, model.baseline.unfamiliar(rows))


def _distance(model: Model, unfamiliar: np.ndarray) -> float:
    counted = unfamiliar[(model.baseline.varying | (unfamiliar > _FAR)) & ~np.isnan(unfamiliar)]
    return float(counted.mean()) if len(counted) else 0.0
