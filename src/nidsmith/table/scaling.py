"""A reversible map from feature values to [0, 1], for methods that need distances or gradients."""

from dataclasses import dataclass

import numpy as np

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Min-max scaling, after a signed logarithm if `log`, since flow features span many decades.

    NaN maps to 0, and values outside the fitted range, infinity among them, to its nearer end.
    """

    low: np.ndarray
    span: np.ndarray
    log: bool = True

    @classmethod
    def fit(cls, rows: np.ndarray, log: bool = True) -> Scaling:
        values = _squash(rows) if log else np.asarray(rows, np.float64)
        finite = np.isfinite(rows)
        low = np.min(values, axis=0, where=finite, initial=np.inf)
        high = np.max(values, axis=0, where=finite, initial=-np.inf)
        varies = high > low
        low = np.where(np.isfinite(low), low, 0.0)
        return cls(low, np.where(varies, high - low, 1.0), log)

    def forward(self, rows: np.ndarray) -> np.ndarray:
        unit = ((_squash(rows) if self.log else rows) - self.low) / self.span
        return np.nan_to_num(np.clip(unit, 0.0, 1.0)).astype(np.float32)

    def backward(self, unit: np.ndarray) -> np.ndarray:
        values = unit * self.span + self.low
        return np.sign(values) * np.expm1(np.abs(values)) if self.log else values


def _squash(rows: np.ndarray) -> np.ndarray:
    return np.sign(rows) * np.log1p(np.minimum(np.abs(rows), _LARGEST), dtype=np.float64)
