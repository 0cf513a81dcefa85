"""Training rows as the arrays that detectors are fitted on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows

_FLOOR_ROWS = 500
_FLOOR_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Examples:
    """Float32 rows, each with its place in `classes`, whose first is benign. A class may have no rows."""

    schema: Schema
    classes: tuple[str, ...]
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    observed: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, mask: np.ndarray) -> "Examples":
        # Column by column, which keeps the rows column-major and is faster than indexing them whole.
        rows = self.rows.T.compress(mask, axis=1).T
        return replace(
            self,
            rows=rows,
            labels=self.labels[mask],
            weights=self.weights[mask],
            observed=self.observed[mask],
        )

    def plus(self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Examples":
        """With made-up rows added: they are fitted on, but never measured."""
        return replace(
            self,
            rows=np.concatenate([self.rows.T, rows.T.astype(np.float32)], axis=1).T,
            labels=np.concatenate([self.labels, labels]),
            weights=np.concatenate([self.weights, weights]),
            observed=np.concatenate([self.observed, np.zeros(len(rows), bool)]),
        )


def examples_from(flows: Flows, schema: Schema, classes: tuple[str, ...], balance: bool) -> Examples:
    """With `balance`, a rare class is weighted up to a floor. Evening out all classes costs false alarms."""
    labels = flows.classes.cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
    weights = flows.tags["weight"].to_numpy().astype(np.float64)
    if balance:
        totals = np.bincount(labels, weights)
        floor = min(totals.max(), max(_FLOOR_ROWS, _FLOOR_SHARE * totals.max()))
        weights *= np.maximum(1.0, floor / totals[labels])
    observed = (flows.tags["origin"] == "observed").to_numpy()
    # Leaf penalties are set for weights of 1 and up.
    weights /= weights.min()
    return Examples(schema, classes, flows.to_array(schema, np.float32), labels, weights, observed)


def thinned(examples: Examples, limit: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `limit` row numbers at most, shuffled, with weights that make up for the rows left out.

    Only the largest classes lose rows.
    """
    counts = np.bincount(examples.labels)
    ascending = np.sort(counts)
    room = (limit - np.cumsum(ascending) + ascending) / np.arange(len(counts), 0, -1)
    chance = np.minimum(room.max() / np.maximum(counts, 1), 1.0)[examples.labels]
    kept = rng.permutation(np.flatnonzero(rng.random(len(examples)) < chance))
    return kept, (examples.weights[kept] / chance[kept]).astype(np.float32)
