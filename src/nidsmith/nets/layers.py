"""Fully connected networks as plain lists of arrays."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Dense(NamedTuple):
    weight: Any
    bias: Any

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return inputs @ self.weight + self.bias


Network = list[Dense]


def new_dense(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 6.0) -> Dense:
    """Uniform weights within sqrt(gain / inputs); the default gain is He's.

    Drawn by NumPy, since JAX would compile a program for each shape.
    """
    limit = np.sqrt(gain / max(inputs, 1))
    weight = rng.uniform(-limit, limit, (inputs, outputs))
    return Dense(weight.astype(np.float32), np.zeros(outputs, np.float32))


def new_network(rng: np.random.Generator, widths: Sequence[int], gain: float = 6.0) -> Network:
    """`widths` runs from the inputs to the outputs."""
    return [new_dense(rng, inputs, outputs, gain) for inputs, outputs in pairwise(widths)]


def forward(
    network: Network,
    inputs: Any,
    activation: Callable[[Any], Any] = jax.nn.relu,
    dropout: Sequence[float] = (),
    key: jax.Array | None = None,
) -> jax.Array:
    """The last layer's raw output. Given `key`, `dropout` holds the rates after the first hidden layers."""
    for depth, layer in enumerate(network[:-1]):
        inputs = activation(layer(inputs))
        if key is not None and depth < len(dropout):
            kept = jax.random.bernoulli(jax.random.fold_in(key, depth), 1 - dropout[depth], inputs.shape)
            inputs = jnp.where(kept, inputs / (1 - dropout[depth]), 0.0)
    return network[-1](inputs)
