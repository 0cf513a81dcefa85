"""Training rows as the arrays that detectors are fitted on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import equal_share, weighted_sample, weights_of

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

    def take(self, mask: np.ndarray) -> Examples:
        """The rows where this mask is true, or at these indices."""
        indices = np.flatnonzero(mask) if mask.dtype == bool else mask
        # Column by column, which keeps the rows column-major and is faster than indexing them whole.
        return replace(
            self,
            rows=self.rows.T.take(indices, axis=1).T,
            labels=self.labels[indices],
            weights=self.weights[indices],
            observed=self.observed[indices],
        )

    def select(self, names: Collection[str]) -> Examples:
        """With these features alone, in the schema's order."""
        schema = self.schema.select(names)
        return replace(
            self, schema=schema, rows=self.rows.T[[self.schema.index[name] for name in schema.names]].T
        )

    def sample(self, caps: int | Sequence[int], random: np.random.Generator) -> Examples:
        """At most `caps[k]` rows of class k, weighted to stand for the class."""
        kept, weights = weighted_sample(self.labels, caps, random.random(len(self)), self.weights)
        return replace(self.take(kept), weights=weights)

    def thinned(self, limit: int, random: np.random.Generator) -> Examples:
        """A weighted sample of `limit` rows at most. Only the largest classes lose rows."""
        return self.sample(equal_share(np.bincount(self.labels), limit), random)

    def plus(self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Examples:
        """With made-up rows added: they are fitted on, but never measured."""
        return replace(
            self,
            rows=np.concatenate([self.rows.T, rows.T.astype(np.float32)], axis=1).T,
            labels=np.concatenate([self.labels, labels]),
            weights=np.concatenate([self.weights, weights]),
            observed=np.concatenate([self.observed, np.zeros(len(rows), bool)]),
        )

    def weights_against(self, benign_rows: int) -> np.ndarray:
        """Weights that take each class halfway, in ratio, to so many rows, and keep the shares within it."""
        totals = np.sqrt(benign_rows * np.bincount(self.labels)[self.labels])
        return self.weights * totals / np.bincount(self.labels, self.weights)[self.labels]

    def balanced(self) -> Examples:
        """With each rare class weighted up to a floor. Evening out all classes costs false alarms."""
        totals = np.bincount(self.labels, self.weights)
        floor = min(totals.max(), max(_FLOOR_ROWS, _FLOOR_SHARE * totals.max()))
        return replace(self, weights=self.weights * np.maximum(1.0, floor / totals[self.labels]))


def examples_from(flows: Flows, schema: Schema, classes: tuple[str, ...], balance: bool = False) -> Examples:
    labels = flows.classes.cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
    observed = (flows.tags["origin"] == "observed").to_numpy()
    rows = flows.to_array(schema, np.float32)
    examples = Examples(schema, classes, rows, labels, weights_of(flows), observed)
    return examples.balanced() if balance else examples
