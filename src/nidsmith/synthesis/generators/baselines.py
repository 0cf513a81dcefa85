"""The two methods that every generator has to beat."""

from dataclasses import dataclass

import numpy as np

from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.domain import Domain

NEIGHBOURS = 5


@dataclass(frozen=True)
class Oversample(Synthesizer):
    """Copies of real rows. To a tree model this is much the same as a class weight."""

    name = "oversample"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        return lambda count, rng: rows[rng.integers(len(rows), size=count)]


@dataclass(frozen=True)
class Smote(Synthesizer):
    """Points between a real row and one of its five nearest (Chawla et al. 2002), by unscaled distance.

    Ports and categories come from the nearer end. The rows lie close to real ones, so they hide nothing.
    """

    name = "smote"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        from sklearn.neighbors import NearestNeighbors

        if len(rows) == 1:
            return lambda count, rng: rows.repeat(count, axis=0)
        points = np.nan_to_num(rows, posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows) - 1)).fit(points)
        neighbours = search.kneighbors(return_distance=False)
        numeric = np.array([not feature.is_nominal for feature in domain.schema.features])

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            first = rng.integers(len(rows), size=count)
            start, end = rows[first], rows[neighbours[first, rng.integers(neighbours.shape[1], size=count)]]
            share = rng.random((count, 1))
            with np.errstate(invalid="ignore"):
                between = start + share * (end - start)
            return np.where(numeric & np.isfinite(between), between, np.where(share < 0.5, start, end))

        return propose
