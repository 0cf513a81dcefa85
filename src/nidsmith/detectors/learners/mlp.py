"""A small neural network with ReLU layers."""

from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.baselines import ABSENT, scaled_sample
from nidsmith.model.scaled.perceptron import Perceptron
from nidsmith.model.settings import MAX_ROWS

HIDDEN = (64, 32)
# Training ends when the loss stops falling, not at a count of epochs that would suit one size of table.
_USUAL = {"hidden_layer_sizes": HIDDEN, "learning_rate_init": 0.005, "tol": 1e-3, "max_iter": 100_000}


def fit(
    examples: Examples, seed: int, log: bool = True, max_rows: int = MAX_ROWS["mlp"], **settings: Any
) -> Perceptron:
    from sklearn.neural_network import MLPClassifier

    inputs, rows, labels, weights = scaled_sample(examples, seed, log, max_rows)
    mlp = MLPClassifier(**{"random_state": seed, **_USUAL, **settings})
    mlp.fit(inputs.one_hot(rows), labels, weights)
    *hidden, fitted = (np.vstack(layer) for layer in zip(mlp.coefs_, mlp.intercepts_, strict=True))
    last = np.zeros((len(fitted), len(examples.classes)))
    last[-1] = -ABSENT * np.isin(np.arange(last.shape[1]), mlp.classes_, invert=True)
    # Two classes share one output, the log-odds of the second.
    last[:, mlp.classes_[-fitted.shape[1] :]] = fitted
    return Perceptron(*inputs, **Perceptron.packed([*hidden, last], [0] * len(hidden) + [1]))
