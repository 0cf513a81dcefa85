"""The contract of every fitted model part: plain arrays that turn rows into scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import ClassVar, Self

import numpy as np

from nidsmith.errors import ModelFileError

# Imported on demand, so that a model loads only the code that it needs.
SCORERS = {
    "trees": "model.trees.ensemble.TreeEnsemble",
    "knn": "model.scaled.neighbours.Neighbours",
    "svm": "model.scaled.kernel.KernelMachine",
    "svc": "model.scaled.kernel.PairwiseKernelMachine",
    "mlp": "model.scaled.perceptron.Perceptron",
}
# Keeps the log-odds of a probability of exactly 0 or 1 finite.
_EPSILON = 1e-12


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A subclass is a frozen dataclass whose fields are all arrays, which is all that gets saved."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Rows by outputs, for float32 rows that may hold NaN and infinity."""

    @abstractmethod
    def check(self, feature_count: int) -> None:
        """Raise ModelFileError unless these arrays, which come from a file, are safe to run."""

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def upgraded(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Today's arrays for those of any model format."""
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], feature_count: int) -> Self:
        arrays = cls.upgraded(dict(arrays))
        require(arrays.keys() == {field.name for field in fields(cls)}, f"a {cls.kind} part has wrong arrays")
        scorer = cls(**arrays)
        scorer.check(feature_count)
        return scorer


def scorer_type(kind: str) -> type[Scorer]:
    require(kind in SCORERS, f"it has a part of the unknown kind {kind!r}")
    module, name = SCORERS[kind].rsplit(".", 1)
    found: type[Scorer] = getattr(import_module(f"nidsmith.{module}"), name)
    return found


def attack_log_odds(outputs: np.ndarray) -> np.ndarray:
    """A single output is the log-odds itself; several are class probabilities, benign first."""
    if outputs.shape[1] == 1:
        return outputs[:, 0].astype(np.float64, copy=False)
    benign = np.clip(outputs[:, 0].astype(np.float64), _EPSILON, 1 - _EPSILON)
    return np.log1p(-benign) - np.log(benign)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ModelFileError(fault)


def require_array(name: str, array: np.ndarray, dtype: type, *shape: int | None) -> None:
    """Check an array's type and shape, where None is any length but 0, and that it holds no NaN."""
    fits = array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(
        n > 0 if want is None else n == want for n, want in zip(array.shape, shape, strict=True)
    )
    require(fits, f"the array {name!r} has the wrong type or shape")
    require(not np.isnan(array).any(), f"the array {name!r} holds NaN")
