"""Training of the network detector, kept apart so that scoring never imports JAX."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nidsmith.nets.compiling import Pool, keep_compiled_programs
from nidsmith.nets.layers import Network, forward, new_network

BATCH = 128
EPOCHS = 10
MIN_STEPS, MAX_STEPS = 400, 8000
_PEAK_RATE = 0.01
_DECAY = 0.01


def train(
    points: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    widths: Sequence[int],
    leak: float,
    rng: np.random.Generator,
) -> Network:
    """AdamW on the cross-entropy, with a rate that falls to zero."""
    keep_compiled_programs()
    steps = int(np.clip(EPOCHS * len(points) // BATCH, MIN_STEPS, MAX_STEPS))
    # Drawing rows by weight, rather than weighting their loss, keeps rare classes from jolting the network.
    chances = weights.astype(np.float64)
    draws = np.repeat(np.arange(len(points)), rng.multinomial(steps * BATCH, chances / chances.sum()))
    batches = np.zeros((MAX_STEPS, BATCH), np.int32)
    batches[:steps] = rng.permutation(draws).reshape(steps, BATCH)
    network = new_network(rng, widths, gain=3.0)
    trained: Network = jax.device_get(
        _descend(network, Pool.of(points).rows, Pool.of(labels).rows, batches, np.int32(steps), leak)
    )
    return trained


@partial(jax.jit, static_argnums=5)
def _descend(network: Network, points: Any, labels: Any, batches: Any, steps: Any, leak: float) -> Network:
    def rate(step: Any) -> jax.Array:
        return _PEAK_RATE * jnp.minimum((step + 1) / 50, 1 - step / steps)

    def loss(network: Network, batch: jax.Array) -> jax.Array:
        hidden = jax.nn.relu(network[0](points[batch]))
        logits = forward(network[1:], hidden, partial(jax.nn.leaky_relu, negative_slope=leak))
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels[batch].astype("int32")).mean()

    optimizer = optax.adamw(rate, weight_decay=_DECAY)

    def step(number: Any, now: tuple[Network, Any]) -> tuple[Network, Any]:
        network, state = now
        change, state = optimizer.update(jax.grad(loss)(network, batches[number]), state, network)
        return optax.apply_updates(network, change), state

    return jax.lax.fori_loop(0, steps, step, (network, optimizer.init(network)))[0]
