"""The layers and losses of the small GANs, after section 3.4 of Zhao, Fok and Thing (2024)."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import optax

from nidsmith.nets.adversarial import Game
from nidsmith.nets.compiling import Pool
from nidsmith.nets.layers import Network, forward
from nidsmith.nets.losses import cross_entropy, gradient_penalty, mean_discrepancy, wasserstein
from nidsmith.synthesis.generators.segments import MAX_SEGMENTS

NOISE = 32
BATCH = 64
PENALTY = 10.0


@dataclass(frozen=True)
class Vanilla(Game):
    """A row of the pool holds the encoded features, a mask of those that vary, and `labels` label columns."""

    labels: ClassVar[int] = 0
    generator_widths: ClassVar[tuple[int, ...]] = (25, 50)
    critic_widths: ClassVar[tuple[int, ...]] = (50, 100)

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(1e-3, b1=0.5, b2=0.9)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        real, fake = self.batches(generator, data, key)
        return cross_entropy(forward(critic, real), forward(critic, fake))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        return jax.nn.softplus(-forward(critic, self.batches(generator, data, key)[1])).mean()

    def batches(self, generator: Network, data: Pool, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Real and generated rows, each with its label."""
        chances = jax.random.uniform(key, (BATCH, 1 + NOISE))
        drawn = data.rows[data.places_at(chances[:, 0])]
        width = (drawn.shape[1] - self.labels) // 2
        real, varies, label = jnp.split(drawn, [width, 2 * width], axis=1)
        fake = jax.nn.sigmoid(forward(generator, jnp.hstack([2 * chances[:, 1:] - 1, label])))
        return jnp.hstack([(real - 0.5) * varies, label]), jnp.hstack([(fake - 0.5) * varies, label])


@dataclass(frozen=True)
class Wasserstein(Vanilla):
    critic_steps: int = 3
    clip: float | None = 0.1

    def optimizer(self) -> optax.GradientTransformation:
        return optax.rmsprop(1e-3)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        real, fake = self.batches(generator, data, key)
        return wasserstein(forward(critic, real), forward(critic, fake))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        return -forward(critic, self.batches(generator, data, key)[1]).mean()


@dataclass(frozen=True)
class Penalised(Wasserstein):
    critic_steps: int = 2
    clip: float | None = None

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(2e-3, b1=0.5, b2=0.9)

    def score(self, critic: Network, rows: jax.Array, key: jax.Array) -> jax.Array:
        return forward(critic, rows)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        keys = jax.random.split(key, 3)
        real, fake = self.batches(generator, data, keys[0])

        def score(rows: jax.Array) -> jax.Array:
            return self.score(critic, rows, keys[1])

        return wasserstein(score(real), score(fake)) + PENALTY * gradient_penalty(score, real, fake, keys[2])


_DIM = NOISE + MAX_SEGMENTS


@dataclass(frozen=True)
class ConditionalGame(Penalised):
    """The label is the row's segment. The discrepancy is taken over the rows and the critic's scores."""

    critic_steps: int = 1

    labels = MAX_SEGMENTS
    generator_widths = (_DIM, 2 * _DIM, 4 * _DIM)
    critic_widths = (4 * _DIM, 2 * _DIM, _DIM)

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(5e-4, b1=0.5, b2=0.9)

    def score(self, critic: Network, rows: jax.Array, key: jax.Array) -> jax.Array:
        return jax.nn.sigmoid(forward(critic, rows, dropout=(0.1, 0.1), key=key))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        scored = (
            jnp.hstack([b, jax.nn.sigmoid(forward(critic, b))]) for b in self.batches(generator, data, key)
        )
        return mean_discrepancy(*scored)
