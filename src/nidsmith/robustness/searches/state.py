"""The one driver. A search proposes values; the state projects, repairs, checks and scores them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nidsmith.robustness.perturbations import PerturbationSet, take_rows
from nidsmith.robustness.target import Target
from nidsmith.table.scaling import Scaling

# Proposals that are held in memory at once.
_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class Donors:
    """Benign rows that the detector lets pass, and a scaling that spans them and the attacks."""

    rows: np.ndarray
    scaling: Scaling

    @classmethod
    def among(cls, target: Target, benign: np.ndarray, sources: np.ndarray, attacks: np.ndarray) -> Donors:
        passed = benign[~target.alerts(benign, sources)] if len(benign) else benign
        return cls(passed, Scaling.fit(np.concatenate([benign, attacks])))

    @cached_property
    def span(self) -> np.ndarray:
        """The least and the greatest value seen of each feature."""
        return self.scaling.backward(np.array([[0.0], [1.0]]))


class SearchState:
    """The state of searching on rows that raise an alert.

    `best` holds, for each row, the allowed change with the lowest score so far, or the first that passed.
    `groups` numbers the rows' classes, in rising order. A row that is `closed` is tried no more.
    """

    def __init__(
        self,
        target: Target,
        allowed: PerturbationSet,
        sources: np.ndarray,
        donors: Donors,
        groups: np.ndarray | None = None,
    ) -> None:
        self.target, self.allowed, self.sources, self.donors = target, allowed, sources, donors
        self.groups = np.zeros(len(allowed), int) if groups is None else groups
        self.features = allowed.movable[allowed.chosen]
        self.best = allowed.rows.copy(order="F")
        self.scores = target.scores(allowed.rows, sources) if len(allowed) else np.zeros(0)
        self.evaded = np.zeros(len(allowed), bool)
        self.closed = ~(allowed.low < allowed.high)[:, allowed.chosen].any(axis=1)
        self.queries = np.zeros(len(allowed), int)

    def anew(self, allowed: PerturbationSet, indices: np.ndarray) -> SearchState:
        """A fresh state for the rows at `indices`, whose changes are `allowed`."""
        return SearchState(self.target, allowed, self.sources[indices], self.donors, self.groups[indices])

    @property
    def open(self) -> np.ndarray:
        """The indices of the rows that are worth another try."""
        return np.flatnonzero(~self.evaded & ~self.closed)

    def values(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Of some whole rows, the features that a search sets."""
        return rows.T[np.ix_(self.features, indices)].T

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Finite limits for the features that a search sets. Those without one end where the data does."""
        low, high = self.allowed.low[:, self.allowed.chosen], self.allowed.high[:, self.allowed.chosen]
        least, most = self.donors.span[:, self.features]
        own = np.nan_to_num(self.allowed.rows[:, self.features], posinf=0.0, neginf=0.0)
        return (
            np.where(np.isfinite(low), low, np.minimum(least, own)),
            np.where(np.isfinite(high), high, np.maximum(most, own)),
        )

    def ask(self, indices: np.ndarray, proposals: np.ndarray) -> np.ndarray:
        """Try values of `features` on the rows at `indices`, which may repeat. Returns their scores."""
        batches = [slice(start, start + _BATCH) for start in range(0, len(indices), _BATCH)]
        return np.concatenate([np.zeros(0), *(self._ask(indices[part], proposals[part]) for part in batches)])

    def _ask(self, indices: np.ndarray, proposals: np.ndarray) -> np.ndarray:
        self.queries += np.bincount(indices, minlength=len(self.allowed))
        allowed = self.allowed.take(indices)
        rows = allowed.settle(proposals)
        scores = np.array(self.target.scores(rows, self.sources[indices]), np.float64)
        # Equal scores count as progress, which lets a search wander across a tree's plateaus.
        better = np.flatnonzero((scores <= self.scores[indices]) & ~self.evaded[indices])
        valid = allowed.take(better).allows(take_rows(rows, better))
        scores[better[~valid]] = np.inf
        ranked = better[valid][np.argsort(scores[better[valid]], kind="stable")]
        owners, first = np.unique(indices[ranked], return_index=True)
        if len(owners):
            winners = take_rows(rows, ranked[first])
            self.best[owners], self.scores[owners] = winners, scores[ranked[first]]
            self.evaded[owners] = ~self.target.alerts(winners, self.sources[owners])
        return scores

    def adopt(self, other: SearchState) -> None:
        """Keep the worse case of each row, as if the other state had run after this one."""
        self.queries += np.where(self.evaded, 0, other.queries)
        taken = ~self.evaded & (other.evaded | (other.scores < self.scores))
        self.best[taken], self.scores[taken] = other.best[taken], other.scores[taken]
        self.evaded |= other.evaded


Search = Callable[[SearchState, np.random.Generator], None]
