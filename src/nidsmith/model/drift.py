"""Telling when traffic is far from the benign rows that a model was made for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nidsmith.model.baseline import Baseline

_MIN_ROWS = 200
_SAMPLE_PER_BATCH = 2_000
# A population stability index of 0.25 is the customary mark of a large shift.
_SHIFTED = 0.25
_SHIFTED_SHARE_OF_FEATURES = 0.25


@dataclass(frozen=True)
class Drift:
    """`shifted` names the features whose distribution has moved, the furthest first."""

    drifted: bool
    shifted: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.drifted:
            return ()
        return (
            f"Drift: this traffic is far from the model's benign rows in {len(self.shifted)} features, most "
            f"in {', '.join(self.shifted[:3])}. The false-alarm rate may not hold. Run 'nidsmith calibrate' "
            "on benign traffic from this network, or train on it.",
        )


class DriftMonitor:
    """Watches a stream in constant memory. Alerts are left out, so an attack alone is no drift."""

    def __init__(self, baseline: Baseline, names: Sequence[str]) -> None:
        self._edges, self._expected, self._names = np.array(baseline.edges), np.array(baseline.shares), names
        self._counts = np.zeros_like(self._expected)

    def update(self, rows: np.ndarray, alert: np.ndarray) -> None:
        quiet = np.flatnonzero(~alert)
        if len(quiet):
            sample = _thin(quiet, _SAMPLE_PER_BATCH)
            self._counts += _counts(self._edges, np.nan_to_num(rows[sample])) * len(quiet) / len(sample)

    def drift(self) -> Drift:
        seen = self._counts[0].sum()
        if seen < _MIN_ROWS:
            return Drift(False, ())
        found, expected = self._counts / seen + 1e-3, self._expected + 1e-3
        index = ((found - expected) * np.log(found / expected)).sum(axis=1)
        shifted = tuple(self._names[place] for place in np.argsort(-index) if index[place] > _SHIFTED)
        varying = max(1, (self._expected.max(axis=1) < 1).sum())
        return Drift(bool(len(shifted) >= _SHIFTED_SHARE_OF_FEATURES * varying), shifted)


def _thin(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]


def _counts(edges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    above = np.stack([(rows > edge).sum(axis=0) for edge in edges.T.astype(rows.dtype)], axis=1)
    return -np.diff(above, axis=1, prepend=len(rows), append=0)
