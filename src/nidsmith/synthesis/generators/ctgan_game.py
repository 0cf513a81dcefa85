"""The networks and losses of CTGAN (Xu et al. 2019, arXiv 1907.00503)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nidsmith.nets.adversarial import Game
from nidsmith.nets.layers import Dense, Network, forward, new_dense, new_network
from nidsmith.nets.losses import gradient_penalty, wasserstein
from nidsmith.synthesis.generators.encodings import MODES

# The critic judges this many rows at once, which exposes a generator that repeats itself.
PACK = 10
PENALTY = 10.0
TEMPERATURE = 0.2
SAMPLE_BATCH = 2048
BASIS = 512
# Conditions are drawn from tables of this length, which holds the compiled shapes fixed.
DRAWS = 16_384


class CtganGenerator(NamedTuple):
    blocks: Network
    norms: Network
    output: Dense


class Lessons(NamedTuple):
    """Real rows as `modes` and `offsets`, drawn to match `conditions` (a column times MODES, plus a mode).

    `allowed` marks the modes that exist, and `spread` those that have an offset.
    """

    conditions: Any
    modes: Any
    offsets: Any
    allowed: Any
    spread: Any


def new_networks(
    rng: np.random.Generator, columns: int, noise: int, width: int
) -> tuple[CtganGenerator, Network]:
    inputs, outputs = noise + columns * MODES, columns * (MODES + 1)
    blocks = [new_dense(rng, inputs + depth * width, width, gain=1) for depth in range(2)]
    norms = [Dense(np.ones(width, np.float32), np.zeros(width, np.float32)) for _ in blocks]
    critic = new_network(rng, [PACK * (outputs + columns * MODES), width, width, 1], gain=1)
    return CtganGenerator(blocks, norms, new_dense(rng, inputs + 2 * width, outputs, gain=1)), critic


def _generate(
    generator: CtganGenerator, data: Lessons, conditions: jax.Array, key: jax.Array, basis: int
) -> Any:
    """Logits of the modes, the same with Gumbel noise, and offsets. The first `basis` rows set the norms."""
    columns = len(data.allowed)
    keys = jax.random.split(key)
    noise = jax.random.normal(keys[0], (len(conditions), len(generator.blocks[0].weight) - columns * MODES))
    hidden = jnp.hstack([noise, jax.nn.one_hot(conditions, columns * MODES)])
    for block, norm in zip(generator.blocks, generator.norms, strict=True):
        raw = block(hidden)
        normal = (raw - raw[:basis].mean(axis=0)) * jax.lax.rsqrt(raw[:basis].var(axis=0) + 1e-5)
        hidden = jnp.hstack([hidden, jax.nn.relu(normal * norm.weight + norm.bias)])
    offsets, logits = jnp.split(generator.output(hidden), [columns], axis=1)
    logits = jnp.where(data.allowed, logits.reshape(-1, columns, MODES), -1e4)
    return logits, logits + jax.random.gumbel(keys[1], logits.shape), jnp.tanh(offsets)


@jax.jit
def sample(generator: CtganGenerator, data: Lessons, conditions: jax.Array, seed: Any) -> Any:
    """Modes and offsets. BASIS training conditions, in `data`, go first, to normalise as in training."""
    both = jnp.concatenate([data.conditions, conditions])
    _, noisy, offsets = _generate(generator, data, both, jax.random.key(seed), BASIS)
    return noisy[BASIS:].argmax(axis=2), offsets[BASIS:]


def _packed(data: Lessons, modes: jax.Array, offsets: jax.Array, conditions: jax.Array) -> jax.Array:
    wanted = jax.nn.one_hot(conditions, data.allowed.size)
    offsets *= (modes * data.spread).sum(axis=2)
    return jnp.hstack([offsets, modes.reshape(len(modes), -1), wanted]).reshape(len(modes) // PACK, -1)


def _score(critic: Network, key: jax.Array, packs: jax.Array) -> jax.Array:
    return forward(critic, packs, partial(jax.nn.leaky_relu, negative_slope=0.2), (0.5, 0.5), key)


@dataclass(frozen=True)
class CtganGame(Game):
    batch_size: int = 100
    learning_rate: float = 5e-4

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, b1=0.5, b2=0.9)

    def critic_loss(
        self, critic: Network, generator: CtganGenerator, data: Lessons, key: jax.Array
    ) -> jax.Array:
        keys = jax.random.split(key, 3)
        drawn, _, fake = self._fake(generator, data, keys[0])
        real = _packed(
            data, jax.nn.one_hot(data.modes[drawn], MODES), data.offsets[drawn], data.conditions[drawn]
        )
        score = partial(_score, critic, keys[1])
        return wasserstein(score(real), score(fake)) + PENALTY * gradient_penalty(score, real, fake, keys[2])

    def generator_loss(
        self, generator: CtganGenerator, critic: Network, data: Lessons, key: jax.Array
    ) -> jax.Array:
        keys = jax.random.split(key)
        drawn, logits, fake = self._fake(generator, data, keys[0])
        obeyed = jax.nn.log_softmax(logits).reshape(len(drawn), -1)[
            jnp.arange(len(drawn)), data.conditions[drawn]
        ]
        return -_score(critic, keys[1], fake).mean() - obeyed.mean()

    def _fake(self, generator: CtganGenerator, data: Lessons, key: jax.Array) -> Any:
        keys = jax.random.split(key)
        drawn = jax.random.randint(keys[0], (self.batch_size,), 0, DRAWS)
        logits, noisy, offsets = _generate(generator, data, data.conditions[drawn], keys[1], self.batch_size)
        return (
            drawn,
            logits,
            _packed(data, jax.nn.softmax(noisy / TEMPERATURE), offsets, data.conditions[drawn]),
        )
