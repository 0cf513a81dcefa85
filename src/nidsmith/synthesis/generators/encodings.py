"""Reversible maps from a class's values to numbers that a network can learn."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

MODES = 10
_MIN_MODE_WEIGHT = 0.005
_MIXTURE_ROWS = 1000
_MIXTURE_ITERATIONS = 25
# An offset of 1 is this many of its mode's standard deviations.
_REACH = 4


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each value as its rank in [0, 1], which tames long tails and brings repeated values back exactly."""

    ordered: np.ndarray
    nominal: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, nominal: np.ndarray) -> Ranks:
        return cls(np.sort(rows, axis=0), nominal)

    def forward(self, rows: np.ndarray) -> np.ndarray:
        """Of the rows that were fitted. NaN ranks last, as it sorts."""
        return ((rankdata(np.where(np.isnan(rows), np.inf, rows), axis=0) - 0.5) / len(rows)).astype(
            np.float32
        )

    def backward(self, unit: np.ndarray) -> np.ndarray:
        last = len(self.ordered) - 1
        index = (unit * len(self.ordered) - 0.5).clip(0, last)
        below = index.astype(int)
        low, high = (
            np.take_along_axis(self.ordered, p, axis=0) for p in (below, np.minimum(below + 1, last))
        )
        with np.errstate(invalid="ignore"):
            between = low + (index - below) * (high - low)
        return np.where(
            np.isfinite(between) & ~self.nominal, between, np.where(index - below < 0.5, low, high)
        )


@dataclass(frozen=True, eq=False)
class Modes:
    """Mode-specific normalisation (Xu et al. 2019): a value is one of its column's modes and an offset.

    Arrays are columns by modes. Modes lie on a signed log scale; one with no spread is a single value.
    """

    centre: np.ndarray
    spread: np.ndarray
    value: np.ndarray
    share: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, nominal: np.ndarray, seed: int) -> Modes:
        table = np.zeros((4, rows.shape[1], MODES))
        for index, column in enumerate(rows.T):
            modes = _column_modes(column, bool(nominal[index]), seed)
            table[:, index, : len(modes)] = np.array(modes).T
        return cls(*table)

    def forward(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mode, drawn by its likelihood, and its offset in [-1, 1]."""
        cells = rows[:, :, None]
        with np.errstate(all="ignore"):
            distance = (_log(cells) - self.centre) / self.spread
            likelihood = np.where(
                self.spread > 0, np.log(self.share / self.spread) - distance**2 / 2, -np.inf
            )
        exact = (self.spread == 0) & (self.share > 0) & np.isclose(cells, self.value, 0, 0, equal_nan=True)
        odds = np.where(exact, np.inf, np.nan_to_num(likelihood, nan=-np.inf))
        mode = (odds + rng.gumbel(size=odds.shape)).argmax(axis=2)
        offset = np.take_along_axis(distance, mode[:, :, None], axis=2)[:, :, 0] / _REACH
        return mode, np.nan_to_num(offset, posinf=0, neginf=0).clip(-1, 1)

    def backward(self, mode: np.ndarray, offset: np.ndarray) -> np.ndarray:
        cell = np.arange(mode.shape[1]), mode
        logs = self.centre[cell] + _REACH * offset * self.spread[cell]
        return np.where(self.spread[cell] > 0, np.sign(logs) * np.expm1(np.abs(logs)), self.value[cell])


def _log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def _column_modes(column: np.ndarray, nominal: bool, seed: int) -> list[tuple[float, float, float, float]]:
    """Centre, spread, value and share of each mode."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    values, counts = np.unique(column, return_counts=True)
    single = ~np.isfinite(values) | (len(values) <= MODES)
    if nominal:
        single[np.argsort(-counts, kind="stable")[: MODES - 1 - single.sum()]] = True
    modes = [(0.0, 0.0, v, n / len(column)) for v, n in zip(values[single], counts[single], strict=True)]
    rest = _log(column[np.isin(column, values[~single])])
    if not len(rest):
        return modes
    mixture = BayesianGaussianMixture(
        n_components=min(MODES - len(modes), int((~single).sum())),
        weight_concentration_prior=1e-3,
        max_iter=_MIXTURE_ITERATIONS,
        init_params="k-means++",
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(np.random.default_rng(seed).permutation(rest)[:_MIXTURE_ROWS, None])
    found = zip(mixture.means_.ravel(), mixture.covariances_.ravel(), mixture.weights_, strict=True)
    share = len(rest) / len(column)
    return modes + [(mean, var**0.5, 0.0, w * share) for mean, var, w in found if w > _MIN_MODE_WEIGHT]
