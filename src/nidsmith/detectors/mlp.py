"""A small neural network: a ReLU layer, a leaky ReLU layer and a softmax. JAX trains it; NumPy runs it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nidsmith.detectors.examples import Examples, thinned
from nidsmith.detectors.scaled import Inputs, ScaledScorer, require_weights, softmax

HIDDEN = (64, 32)
LEAK = 0.1
MAX_ROWS = 250_000


@dataclass(frozen=True, eq=False)
class Perceptron(ScaledScorer):
    """Each layer is its weights, inputs by units, with the biases as one more row."""

    kind: ClassVar[str] = "mlp"
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    @property
    def outputs(self) -> int:
        return int(self.last.shape[1])

    @property
    def _cells_per_row(self) -> int:
        return max(*self.first.shape, *self.last.shape)

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        # In float64, so that a row's score does not depend on the batch that it comes in.
        hidden = np.maximum(_through(self.first, self.inputs.one_hot(rows, np.float64)), 0)
        hidden = _through(self.second, hidden)
        return softmax(_through(self.last, np.maximum(hidden, LEAK * hidden)))

    def _check_own(self) -> None:
        width = self.inputs.width
        for name in ("first", "second", "last"):
            layer = getattr(self, name)
            require_weights(name, layer, np.float32, width + 1, None)
            width = layer.shape[1]


def _through(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs = inputs @ layer[:-1].astype(np.float64)
    outputs += layer[-1]
    return outputs


def fit(examples: Examples, seed: int, log: bool = True) -> Perceptron:
    """Beyond MAX_ROWS rows, the largest classes are thinned."""
    from nidsmith.detectors.mlp_training import train

    rng = np.random.default_rng(seed)
    inputs = Inputs.fit(examples, log)
    kept, weights = thinned(examples, MAX_ROWS, rng)
    widths = (inputs.width, *HIDDEN, len(examples.classes))
    network = train(inputs.one_hot(examples.rows[kept]), examples.labels[kept], weights, widths, LEAK, rng)
    return Perceptron(*inputs, *(np.vstack(layer) for layer in network))
