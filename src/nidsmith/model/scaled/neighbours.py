"""The k nearest training rows vote. The model file holds those rows, scaled."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nidsmith.model.scaled.scorer import ScaledScorer, require_weights
from nidsmith.model.scorer import require, require_array


@dataclass(frozen=True, eq=False)
class Neighbours(ScaledScorer):
    """`points` are coded rows. A `k` of 0 stands for the square root of their number."""

    kind: ClassVar[str] = "knn"
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    class_count: np.ndarray
    k: np.ndarray

    @staticmethod
    def upgraded(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {"k": np.zeros(1, np.int32), **arrays}

    @property
    def outputs(self) -> int:
        return int(self.class_count[0])

    @property
    def _cells_per_row(self) -> int:
        return max(self.inputs.width, self.outputs, self._search.n_neighbors)

    def _placed(self, coded: np.ndarray) -> np.ndarray:
        """Two different values of a category, the unseen among them, lie 1 apart, as a number's ends do."""
        nominal = np.flatnonzero(self.categories)
        flags = (0.5**0.5 * (coded[:, [index]] == np.arange(-1, self.categories[index])) for index in nominal)
        return np.concatenate([coded[:, self.categories == 0], *flags], axis=1, dtype=np.float32)

    @cached_property
    def _search(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        k = int(self.k[0]) or math.isqrt(len(self.points))
        return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(self._placed(self.points))

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        nearest = self._search.kneighbors(self._placed(self.inputs.coded(rows)), return_distance=False)
        cells = self.labels[nearest] + self.outputs * np.arange(len(rows))[:, None]
        votes = np.bincount(cells.ravel(), self.weights[nearest].ravel(), len(rows) * self.outputs)
        votes = votes.reshape(len(rows), self.outputs)
        return votes / votes.sum(axis=1, keepdims=True)

    def _check_own(self) -> None:
        require_weights("points", self.points, np.float32, None, len(self.low))
        require_array("labels", self.labels, np.int32, len(self.points))
        require_weights("weights", self.weights, np.float32, len(self.points))
        require_array("class_count", self.class_count, np.int32, 1)
        require_array("k", self.k, np.int32, 1)
        require(0 <= self.k[0] <= len(self.points), "it asks for more neighbours than it has")
        require(self.labels.min() >= 0 and self.labels.max() < self.outputs, "a neighbour has no class")
        require(self.weights.min() > 0, "a neighbour has no vote")
