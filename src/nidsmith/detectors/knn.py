"""The k nearest training rows vote, with k the square root of their number.

The search is exact. The model file holds the scaled training rows, so share it only as you would share them.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nidsmith.detectors.examples import Examples, thinned
from nidsmith.detectors.knn_search import LEAF, add_votes, leaf_order
from nidsmith.detectors.scaled import Inputs, ScaledScorer, require_weights
from nidsmith.executors import core_count
from nidsmith.model.scorer import require, require_array

MAX_POINTS = 200_000
_ROWS_PER_THREAD = 256


@dataclass(frozen=True, eq=False)
class Neighbours(ScaledScorer):
    """`points` are coded rows. Any order gives the right neighbours; that of `leaf_order` gives them fast."""

    kind: ClassVar[str] = "knn"
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    class_count: np.ndarray

    @property
    def outputs(self) -> int:
        return int(self.class_count[0])

    @property
    def _cells_per_row(self) -> int:
        return max(self.points.shape[1], self.outputs)

    @cached_property
    def _leaves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Leaves by features by points, then the lower and upper corners of their boxes."""
        padded = np.pad(self.points, ((0, -len(self.points) % LEAF), (0, 0)), mode="edge")
        leaves = np.ascontiguousarray(padded.reshape(-1, LEAF, padded.shape[1]).transpose(0, 2, 1))
        return leaves, leaves.min(axis=2).T.copy(), leaves.max(axis=2).T.copy()

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        queries = np.ascontiguousarray(self.inputs.coded(rows))
        votes = np.zeros((len(rows), self.outputs))
        leaves, k = self._leaves, math.isqrt(len(self.points))
        threads = max(min(core_count(), len(rows) // _ROWS_PER_THREAD), 1)

        def search(queries: np.ndarray, votes: np.ndarray) -> None:
            add_votes(queries, *leaves, self.labels, self.weights, k, votes)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(search, np.array_split(queries, threads), np.array_split(votes, threads)))
        return votes / votes.sum(axis=1, keepdims=True)

    def _check_own(self) -> None:
        require_weights("points", self.points, np.float32, None, len(self.low))
        require_array("labels", self.labels, np.int32, len(self.points))
        require_weights("weights", self.weights, np.float32, len(self.points))
        require_array("class_count", self.class_count, np.int32, 1)
        require(self.labels.min() >= 0 and self.labels.max() < self.outputs, "a neighbour has no class")
        require(self.weights.min() > 0, "a neighbour has no vote")


def fit(examples: Examples, seed: int, log: bool = True) -> Neighbours:
    """Beyond MAX_POINTS rows, the largest classes are thinned. A class far smaller than k rarely wins."""
    inputs = Inputs.fit(examples, log)
    kept, weights = thinned(examples, MAX_POINTS, np.random.default_rng(seed))
    points = np.ascontiguousarray(inputs.coded(examples.rows[kept]))
    order = leaf_order(points)
    labels = examples.labels[kept[order]].astype(np.int32)
    votes = np.maximum(weights[order], np.finfo(np.float32).tiny)
    return Neighbours(*inputs, points[order], labels, votes, np.array([len(examples.classes)], np.int32))
