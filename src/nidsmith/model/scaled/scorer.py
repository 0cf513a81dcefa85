"""What the neighbour, kernel and network detectors share: scaled numbers, one-hot categories, row blocks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nidsmith.model.scorer import Scorer, require, require_array
from nidsmith.schema.schema import Schema
from nidsmith.table.scaling import Scaling

# Categories beyond the commonest are treated as unseen.
MAX_CATEGORIES = 80
MAX_OUTPUTS = 1000
_CELLS_PER_BLOCK = 1 << 20


class Inputs(NamedTuple):
    """How rows become inputs. `categories` counts each feature's one-hot columns; a number has none."""

    low: np.ndarray
    span: np.ndarray
    log: np.ndarray
    categories: np.ndarray

    @classmethod
    def fit(cls, schema: Schema, rows: np.ndarray, log: bool = True) -> Inputs:
        scaling = Scaling.fit(rows, log)
        counts = [min(len(f.values), MAX_CATEGORIES) * (f.kind == "category") for f in schema.features]
        return cls(scaling.low, scaling.span, np.array([log]), np.array(counts, np.int32))

    @property
    def width(self) -> int:
        return int(np.maximum(self.categories, 1).sum())

    def coded(self, rows: np.ndarray) -> np.ndarray:
        """Numbers in [0, 1], and each category as its code, or -1 if it is unseen."""
        unit = Scaling(self.low, self.span, bool(self.log[0])).forward(rows)
        nominal = self.categories > 0
        codes = np.rint(rows[:, nominal])
        unit[:, nominal] = np.where((codes >= 0) & (codes < self.categories[nominal]), codes, -1)
        return unit

    def one_hot(self, rows: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """The numbers, then a column for each category value."""
        coded, nominal = self.coded(rows), self.categories > 0
        flags = (coded[:, [index]] == np.arange(self.categories[index]) for index in np.flatnonzero(nominal))
        return np.concatenate([coded[:, ~nominal], *flags], axis=1, dtype=dtype)


@dataclass(frozen=True, eq=False)
class ScaledScorer(Scorer):
    """Class probabilities from scaled inputs. Its first fields are those of `Inputs`."""

    low: np.ndarray
    span: np.ndarray
    log: np.ndarray
    categories: np.ndarray

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.low, self.span, self.log, self.categories)

    @property
    @abstractmethod
    def _cells_per_row(self) -> int:
        """The widest array that scoring makes, which sets how many rows go through at a time."""

    @abstractmethod
    def _probabilities(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _check_own(self) -> None: ...

    def predict(self, rows: np.ndarray) -> np.ndarray:
        probabilities = np.empty((len(rows), self.outputs))
        size = max(_CELLS_PER_BLOCK // self._cells_per_row, 1)
        for start in range(0, len(rows), size):
            probabilities[start : start + size] = self._probabilities(rows[start : start + size])
        return probabilities

    def check(self, feature_count: int) -> None:
        require_array("low", self.low, np.float64, feature_count)
        require_array("span", self.span, np.float64, feature_count)
        require_array("log", self.log, np.bool_, 1)
        require_array("categories", self.categories, np.int32, feature_count)
        in_range = (np.abs(self.low) < 1e39) & (self.span > 1e-99) & (self.span < 1e39)
        require(in_range.all(), "a feature's scale is out of range")
        counts = self.categories
        require(counts.min() >= 0 and counts.max() <= MAX_CATEGORIES, "a category count is out of range")
        self._check_own()
        require(2 <= self.outputs <= MAX_OUTPUTS, "its number of classes is out of range")


def require_weights(name: str, array: np.ndarray, dtype: type, *shape: int | None) -> None:
    require_array(name, array, dtype, *shape)
    require(np.abs(array).max() < 1e12, f"the array {name!r} holds a value out of range")


def softmax(scores: np.ndarray) -> np.ndarray:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)
