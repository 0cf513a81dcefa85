"""The layers and losses of the small GANs, after section 3.4 of Zhao, Fok and Thing (2024)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax

from nidsmith.nets.adversarial import Game
from nidsmith.nets.compiling import Pool
from nidsmith.nets.layers import Network, forward
from nidsmith.nets.losses import cross_entropy, gradient_penalty, mean_discrepancy, wasserstein

PENALTY = 10.0


@dataclass(frozen=True)
class Vanilla(Game):
    """A row of the pool holds the encoded features, a mask of those that vary, and `labels` label columns."""

    labels: int = 0
    noise: int = 32
    batch_size: int = 64
    learning_rate: float = 1e-3

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, b1=0.5, b2=0.9)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        real, fake = self.batches(generator, data, key)
        return cross_entropy(forward(critic, real), forward(critic, fake))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        return jax.nn.softplus(-forward(critic, self.batches(generator, data, key)[1])).mean()

    def batches(self, generator: Network, data: Pool, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Real and generated rows, each with its label."""
        chances = jax.random.uniform(key, (self.batch_size, 1 + self.noise))
        drawn = data.rows[data.places_at(chances[:, 0])]
        width = (drawn.shape[1] - self.labels) // 2
        real, varies, label = jnp.split(drawn, [width, 2 * width], axis=1)
        fake = jax.nn.sigmoid(forward(generator, jnp.hstack([2 * chances[:, 1:] - 1, label])))
        return jnp.hstack([(real - 0.5) * varies, label]), jnp.hstack([(fake - 0.5) * varies, label])


@dataclass(frozen=True)
class Wasserstein(Vanilla):
    clip: float | None = 0.1

    def optimizer(self) -> optax.GradientTransformation:
        return optax.rmsprop(self.learning_rate)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        real, fake = self.batches(generator, data, key)
        return wasserstein(forward(critic, real), forward(critic, fake))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        return -forward(critic, self.batches(generator, data, key)[1]).mean()


@dataclass(frozen=True)
class Penalised(Wasserstein):
    clip: float | None = None

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, b1=0.5, b2=0.9)

    def score(self, critic: Network, rows: jax.Array, key: jax.Array) -> jax.Array:
        return forward(critic, rows)

    def critic_loss(self, critic: Network, generator: Network, data: Pool, key: jax.Array) -> jax.Array:
        keys = jax.random.split(key, 3)
        real, fake = self.batches(generator, data, keys[0])

        def score(rows: jax.Array) -> jax.Array:
            return self.score(critic, rows, keys[1])

        return wasserstein(score(real), score(fake)) + PENALTY * gradient_penalty(score, real, fake, keys[2])


@dataclass(frozen=True)
class ConditionalGame(Penalised):
    """The label is the row's segment. The discrepancy is taken over the rows and the critic's scores."""

    def score(self, critic: Network, rows: jax.Array, key: jax.Array) -> jax.Array:
        return jax.nn.sigmoid(forward(critic, rows, dropout=(0.1, 0.1), key=key))

    def generator_loss(self, generator: Network, critic: Network, data: Pool, key: jax.Array) -> jax.Array:
        scored = (
            jnp.hstack([b, jax.nn.sigmoid(forward(critic, b))]) for b in self.batches(generator, data, key)
        )
        return mean_discrepancy(*scored)
