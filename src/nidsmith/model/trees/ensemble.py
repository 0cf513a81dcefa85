"""The one array form of a tree ensemble, for saving, scoring, explaining and proving."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from nidsmith.executors import core_count
from nidsmith.model.scorer import Scorer, require, require_array
from nidsmith.model.trees.kernels import add_contributions, add_leaves
from nidsmith.model.trees.sweep import Sweep, plan_sweep

MAX_OUTPUTS = 1000
_ROWS_PER_THREAD = 4096


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Scorer):
    """Trees whose leaves add up. Tree t owns nodes bounds[t] to bounds[t + 1], parents before children.

    A row goes to node left + 1 if its float32 value is above the threshold, or is NaN and `nan_right`;
    otherwise to node left. A leaf is its own left child, with an infinite threshold. Its `value` row is
    added to the outputs from output[t] on. Inner nodes hold their subtree's mean value.
    """

    kind: ClassVar[str] = "trees"
    bounds: np.ndarray
    output: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    nan_right: np.ndarray
    left: np.ndarray
    value: np.ndarray

    @cached_property
    def outputs(self) -> int:
        return int(self.output.max()) + self.value.shape[1]

    @property
    def is_leaf(self) -> np.ndarray:
        return self.left == np.arange(len(self.left))

    @property
    def features_used(self) -> np.ndarray:
        return np.unique(self.feature[~self.is_leaf])

    def reading(self, columns: np.ndarray) -> TreeEnsemble:
        """These trees, fitted on `rows[:, columns]`, made to read whole rows."""
        return replace(self, feature=np.asarray(columns, np.int32)[self.feature])

    def predict(self, rows: np.ndarray, above: float | None = None) -> np.ndarray:
        """Given `above`, a row whose single output cannot exceed it may stop early, with minus infinity."""
        by_column = rows.flags.f_contiguous
        table = np.asarray(rows, np.float32).ravel("F" if by_column else "C"), rows.shape[1], by_column
        floors = np.zeros(0) if above is None else above - self._most_to_come
        totals, sweep = np.full((len(rows), self.outputs), -np.inf), self._sweep

        def add(start: int, stop: int) -> None:
            add_leaves(
                table,
                start,
                stop,
                (self.bounds, self.output, self.value),
                self._splits,
                sweep,
                floors,
                totals,
            )

        threads = min(core_count(), len(rows) // _ROWS_PER_THREAD)
        if threads < 2:
            add(0, len(rows))
        else:
            edges = np.linspace(0, len(rows), threads + 1).astype(int).tolist()
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(add, edges[:-1], edges[1:]))
        return totals

    def contributions(self, rows: np.ndarray) -> np.ndarray:
        """Rows by features: how far each feature moved the score towards attack, along the row's paths."""
        shares = np.zeros(rows.shape)
        towards_attack = self.value[:, 0] * (1.0 if self.outputs == 1 else -1.0)
        rows = np.ascontiguousarray(rows, np.float32)
        add_contributions(rows, self.bounds[:-1], *self._splits, towards_attack, shares)
        return shares

    @cached_property
    def _sweep(self) -> Sweep:
        return plan_sweep(self.bounds, *self._splits)

    @cached_property
    def _most_to_come(self) -> np.ndarray:
        """What each tree and the later ones can add at most, and room for rounding. Empty if none stop."""
        if self.outputs > 1 or self._sweep.is_deep.any():
            return np.zeros(0)
        largest = np.maximum.reduceat(np.where(self.is_leaf, self.value[:, 0], -np.inf), self.bounds[:-1])
        return np.cumsum(largest[::-1])[::-1] + 1e-9 * (1 + np.abs(largest).sum())

    @property
    def _splits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.feature, self.threshold, self.nan_right, self.left

    def check(self, feature_count: int) -> None:
        require_array("left", self.left, np.int32, None)
        require_array("output", self.output, np.int32, None)
        nodes, trees = len(self.left), len(self.output)
        require_array("bounds", self.bounds, np.int32, trees + 1)
        require_array("feature", self.feature, np.int32, nodes)
        require_array("threshold", self.threshold, np.float32, nodes)
        require_array("nan_right", self.nan_right, np.bool_, nodes)
        require_array("value", self.value, np.float64, nodes, None)
        sizes: np.ndarray = np.diff(self.bounds.astype(np.int64))
        require(self.bounds[0] == 0 and self.bounds[-1] == nodes and sizes.min() > 0, "trees overlap")
        require(self.output.min() >= 0 and self.outputs <= MAX_OUTPUTS, "a tree's output is out of range")
        require(self.feature.min() >= 0 and self.feature.max() < feature_count, "a tree reads no feature")
        require(np.abs(self.value).max() < 1e12, "a leaf value is out of range")
        require(self.nan_right.view(np.uint8).max() <= 1, "a flag is neither true nor false")
        leaf = self.is_leaf
        require((self.threshold[leaf] == np.inf).all() and not self.nan_right[leaf].any(), "a leaf branches")
        # Children follow their parent inside its tree, so every walk ends; each has one parent.
        inside = (self.left > np.arange(nodes)) & (self.left < np.repeat(self.bounds[1:], sizes) - 1)
        require((leaf | inside).all(), "a tree index is out of range")
        reached = np.concatenate([self.bounds[:-1], self.left[~leaf], self.left[~leaf] + 1])
        require((np.bincount(reached, minlength=nodes) == 1).all(), "a tree's nodes do not form a tree")
