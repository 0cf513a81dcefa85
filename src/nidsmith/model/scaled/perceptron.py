"""A fully connected network with a softmax, run by NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nidsmith.model.scaled.scorer import ScaledScorer, require_weights, softmax
from nidsmith.model.scorer import require, require_array

# With more, the largest weights that a file may hold could overflow.
MAX_LAYERS = 12


@dataclass(frozen=True, eq=False)
class Perceptron(ScaledScorer):
    """`weights` holds layer after layer, each inputs by units with the biases as one more row.

    `slopes` are the layers' slopes below zero: 0 for a ReLU, and 1 for no activation.
    """

    kind: ClassVar[str] = "mlp"
    weights: np.ndarray
    units: np.ndarray
    slopes: np.ndarray

    @staticmethod
    def packed(layers: Sequence[np.ndarray], slopes: Sequence[float]) -> dict[str, np.ndarray]:
        weights = np.concatenate([layer.ravel() for layer in layers]).astype(np.float32)
        units = np.array([layer.shape[1] for layer in layers], np.int32)
        return {"weights": weights, "units": units, "slopes": np.array(slopes, np.float64)}

    @staticmethod
    def upgraded(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        layers = {name: arrays.pop(name) for name in ("first", "second", "last") if name in arrays}
        for name, layer in layers.items():
            require_array(name, layer, np.float32, None, None)
        return arrays | Perceptron.packed([*layers.values()], [0, 0.1, 1]) if layers else arrays

    @property
    def outputs(self) -> int:
        return int(self.units[-1])

    @property
    def _cells_per_row(self) -> int:
        return max(self.inputs.width, int(self.units.max()))

    @property
    def _ends(self) -> np.ndarray:
        return np.cumsum((np.append(self.inputs.width, self.units[:-1]) + 1) * self.units)

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        # In float64, so that a row's score does not depend on the batch that it comes in.
        values, layers = self.inputs.one_hot(rows, np.float64), np.split(self.weights, self._ends[:-1])
        for layer, units, slope in zip(layers, self.units, self.slopes, strict=True):
            values = values @ layer[:-units].reshape(-1, units) + layer[-units:]
            values = np.maximum(values, slope * values)
        return softmax(values)

    def _check_own(self) -> None:
        require_array("units", self.units, np.int32, None)
        require(len(self.units) <= MAX_LAYERS and self.units.min() > 0, "its layers are out of range")
        require_weights("weights", self.weights, np.float32, int(self._ends[-1]))
        require_array("slopes", self.slopes, np.float64, len(self.units))
        require(np.abs(self.slopes).max() <= 1, "a slope is out of range")
