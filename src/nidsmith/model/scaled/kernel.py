"""Support vector machines with a Gaussian kernel. The model file holds their support vectors, scaled."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nidsmith.model.scaled.scorer import ScaledScorer, require_weights, softmax
from nidsmith.model.scorer import require, require_array

# Turns margins into graded scores. They rank rows, and are no calibrated probabilities.
_SHARPNESS = 2.0


@dataclass(frozen=True, eq=False)
class KernelMachine(ScaledScorer):
    """Each class against the rest, as in model format 1."""

    kind: ClassVar[str] = "svm"
    landmarks: np.ndarray
    gamma: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @property
    def outputs(self) -> int:
        return len(self.intercepts)

    @property
    def _cells_per_row(self) -> int:
        return max(*self.landmarks.shape, self.intercepts.size)

    def _margins(self, likeness: np.ndarray) -> np.ndarray:
        return likeness @ self.coefficients + self.intercepts

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        points, gamma = self.inputs.one_hot(rows, np.float64), self.gamma[0]
        exponent = (2 * gamma * points) @ self.landmarks.T
        exponent -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
        exponent -= gamma * np.einsum("ij,ij->i", self.landmarks, self.landmarks)
        return softmax(
            _SHARPNESS * self._margins(np.exp(np.minimum(exponent, 0, out=exponent), out=exponent))
        )

    def _check_own(self, *rivals: int) -> None:
        require_weights("landmarks", self.landmarks, np.float64, None, self.inputs.width)
        require_weights("gamma", self.gamma, np.float64, 1)
        require_weights("intercepts", self.intercepts, np.float64, None, *rivals)
        require_weights("coefficients", self.coefficients, np.float64, len(self.landmarks), self.outputs)
        require(self.gamma[0] > 0, "its kernel has no width")


@dataclass(frozen=True, eq=False)
class PairwiseKernelMachine(KernelMachine):
    """A machine for each pair of classes, as in LIBSVM. A class scores its margin over its strongest rival.

    The landmarks come class by class, `counts` of each. Their coefficients speak for their own class against
    each other one, and `intercepts[i, j]` speaks for i against j.
    """

    kind: ClassVar[str] = "svc"
    counts: np.ndarray

    def _margins(self, likeness: np.ndarray) -> np.ndarray:
        ends = np.cumsum(self.counts)[:-1]
        parts = zip(np.split(likeness, ends, axis=1), np.split(self.coefficients, ends), strict=True)
        pulls = np.stack([own @ coefficients for own, coefficients in parts], axis=1)
        duels = pulls - pulls.transpose(0, 2, 1) + self.intercepts
        return duels.min(axis=2, where=~np.eye(self.outputs, dtype=bool), initial=np.inf)

    def _check_own(self, *rivals: int) -> None:
        require_array("counts", self.counts, np.int32, None)
        super()._check_own(len(self.counts))
        fits = self.counts.min() >= 0 and self.counts.sum() == len(self.landmarks)
        require(fits and len(self.counts) == self.outputs, "its support vectors do not fit its classes")
