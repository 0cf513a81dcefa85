"""The two methods that every generator has to beat."""

from dataclasses import dataclass

import numpy as np

from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.checks import check_ranges, checked
from nidsmith.synthesis.domain import Domain


@dataclass(frozen=True)
class Oversample(Synthesizer):
    """Copies of real rows. To a tree model this is much the same as a class weight."""

    name = "oversample"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        return {"rows": rows}

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        rows = _real_rows(domain, arrays)
        return lambda count, rng: rows[rng.integers(len(rows), size=count)]


@dataclass(frozen=True)
class Smote(Synthesizer):
    """Points between a real row and one of its nearest (Chawla et al. 2002), by unscaled distance.

    Ports and categories come from the nearer end. The rows lie close to real ones, so they hide nothing.
    """

    neighbours: int = 5

    name = "smote"

    def __post_init__(self) -> None:
        check_ranges(self, neighbours=(1, 100))

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        from sklearn.neighbors import NearestNeighbors

        if len(rows) == 1:
            return {"rows": rows, "neighbours": np.zeros((1, 1), np.int64)}
        points = np.nan_to_num(rows, posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
        search = NearestNeighbors(n_neighbors=min(self.neighbours, len(rows) - 1)).fit(points)
        return {"rows": rows, "neighbours": search.kneighbors(return_distance=False)}

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        rows = _real_rows(domain, arrays)
        neighbours = checked(arrays, "neighbours", np.int64, len(rows), None, below=len(rows))
        require(neighbours.size, "its rows have no neighbours")
        numeric = np.array([not feature.is_nominal for feature in domain.schema.features])

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            first = rng.integers(len(rows), size=count)
            start, end = rows[first], rows[neighbours[first, rng.integers(neighbours.shape[1], size=count)]]
            share = rng.random((count, 1))
            with np.errstate(invalid="ignore"):
                between = start + share * (end - start)
            return np.where(numeric & np.isfinite(between), between, np.where(share < 0.5, start, end))

        return propose


def _real_rows(domain: Domain, arrays: Arrays) -> np.ndarray:
    rows = checked(arrays, "rows", np.float64, None, len(domain.values))
    require(len(rows), "it has no rows")
    return rows
