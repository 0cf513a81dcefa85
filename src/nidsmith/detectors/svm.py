"""A support vector machine with a Gaussian kernel, each class against the rest.

The kernel is expanded on a few hundred landmark rows (Nystroem's method), so fitting grows in proportion to
the rows and scoring not at all. The model file holds those rows, scaled.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nidsmith.detectors.examples import Examples, thinned
from nidsmith.detectors.scaled import Inputs, ScaledScorer, require_weights, softmax
from nidsmith.model.scorer import require

MAX_ROWS = 100_000
MAX_LANDMARKS = 384
# Turns margins into graded scores. They rank rows, and are no calibrated probabilities.
_SHARPNESS = 2.0
_NEWTON_STEPS = 30
_FIRST_STAGE_ROWS = 1500
_STEP_SIZES = (1.0, 0.5, 0.25, 0.1, 0.03, 0.01)
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class KernelMachine(ScaledScorer):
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
        return max(*self.landmarks.shape, self.outputs)

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        likeness = _kernel(self.inputs.one_hot(rows, np.float64), self.landmarks, float(self.gamma[0]))
        return softmax(_SHARPNESS * (likeness @ self.coefficients + self.intercepts))

    def _check_own(self) -> None:
        require_weights("landmarks", self.landmarks, np.float64, None, self.inputs.width)
        require_weights("gamma", self.gamma, np.float64, 1)
        require_weights("intercepts", self.intercepts, np.float64, None)
        require_weights("coefficients", self.coefficients, np.float64, len(self.landmarks), self.outputs)
        require(self.gamma[0] > 0, "its kernel has no width")


def fit(examples: Examples, seed: int, log: bool = True, penalty: float = 10.0) -> KernelMachine:
    """`penalty` is the usual C. Beyond MAX_ROWS rows, the largest classes are thinned."""
    rng = np.random.default_rng(seed)
    inputs = Inputs.fit(examples, log)
    kept, weights = thinned(examples, MAX_ROWS, rng)
    points, labels = inputs.one_hot(examples.rows[kept]), examples.labels[kept]
    gamma = 1 / max(points.shape[1] * float(points.var()), 1e-6)

    # Small classes get more landmarks than their share, or they would get none.
    chances = np.bincount(labels)[labels] ** -0.5
    count = min(MAX_LANDMARKS, int(2 * len(points) ** 0.5), len(points))
    landmarks = points[rng.choice(len(points), count, replace=False, p=chances / chances.sum())]
    landmarks = landmarks.astype(np.float64)
    values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks, gamma))
    whitening = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])

    features = np.ones((len(points), whitening.shape[1] + 1), np.float32)
    for start in range(0, len(points), _BLOCK):
        likeness = _kernel(points[start : start + _BLOCK], landmarks.astype(np.float32), gamma)
        features[start : start + _BLOCK, :-1] = likeness @ whitening.astype(np.float32)
    planes = np.zeros((features.shape[1], len(examples.classes)))
    planes[-1] = -100.0  # A class without rows never wins.
    for label in np.unique(labels):
        planes[:, label] = _plane(features, np.where(labels == label, 1, -1), penalty * weights)
    return KernelMachine(*inputs, landmarks, np.array([gamma]), whitening @ planes[:-1], planes[-1])


def _kernel(points: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    exponent = points @ (2 * gamma * landmarks.T)
    exponent -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)


def _plane(features: np.ndarray, sides: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Minimise |w|^2 + sum(costs * hinge^2) by Newton's method. Only rows inside the margin cost time."""
    plane = np.zeros(features.shape[1], np.float32)
    if len(features) > 4 * _FIRST_STAGE_ROWS:
        # The rows are shuffled, so the first quarter's solution leaves few of the rest inside the margin.
        part = len(features) // 4
        plane = _plane(features[:part], sides[:part], costs[:part])

    def loss(plane: np.ndarray, scores: np.ndarray) -> float:
        return float(plane @ plane + costs @ np.maximum(1 - sides * scores, 0) ** 2)

    scores = features @ plane
    for _ in range(_NEWTON_STEPS):
        inside = np.flatnonzero(sides * scores < 1)
        roots = np.sqrt(costs[inside])
        scaled = features[inside] * roots[:, None]
        slope = plane + scaled.T @ (roots * (scores[inside] - sides[inside])).astype(np.float32)
        step = -np.linalg.solve(scaled.T @ scaled + np.eye(len(plane)), slope).astype(np.float32)
        shift, before = features @ step, loss(plane, scores)
        after, size = min((loss(plane + size * step, scores + size * shift), size) for size in _STEP_SIZES)
        if after < before:
            plane, scores = plane + size * step, scores + size * shift
        if after > 0.995 * before:
            break
    return plane
