"""IDSGAN (Lin, Shi and Xue 2018): a generator changes attack rows, and a critic imitates the detector.

All rows here are scaled to [0, 1].
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nidsmith.nets.adversarial import Arrays, Game, new_players, play
from nidsmith.nets.compiling import Pool
from nidsmith.nets.layers import Network, forward, new_network
from nidsmith.nets.losses import cross_entropy, wasserstein

NOISE = 9
_BATCH = 1024
# Given the indices of attack rows and the generator's versions of them: those versions as the detector saw
# them, after any rounding or repair, and which raised an alert.
Judge = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class EvasionGame(Game):
    """The data is three pools: attack rows beside their limits, rows that passed, and rows that alerted.

    `restraint` penalises large raw outputs. Without it, the generator soon sticks at the limits.
    """

    clip: float | None = 0.01
    batch_size: int = 64
    method: Literal["adam", "sgd", "rmsprop"] = "adam"
    learning_rate: float = 1e-3
    loss: Literal["wasserstein", "cross_entropy"] = "wasserstein"
    restraint: float = 0.0
    generator_widths: tuple[int, ...] = (64, 64, 64, 64)
    critic_widths: tuple[int, ...] = (64, 64)

    def optimizer(self) -> optax.GradientTransformation:
        return getattr(optax, self.method)(self.learning_rate)

    def critic_loss(self, critic: Arrays, generator: Arrays, data: Arrays, key: jax.Array) -> jax.Array:
        passed, alerted = (pool.draw(key, self.batch_size) for pool in data[1:])
        loss = wasserstein if self.loss == "wasserstein" else cross_entropy
        return loss(self._score(critic, passed), self._score(critic, alerted))

    def generator_loss(self, generator: Arrays, critic: Arrays, data: Arrays, key: jax.Array) -> jax.Array:
        row_key, noise_key = jax.random.split(key)
        noise = jax.random.uniform(noise_key, (self.batch_size, NOISE))
        rows, raw = _generate(generator, data[0].draw(row_key, self.batch_size), noise)
        scores = self._score(critic, rows)
        loss = -scores if self.loss == "wasserstein" else jax.nn.softplus(-scores)
        return loss.mean() + self.restraint * (raw**2).mean()

    @staticmethod
    def _score(critic: Network, rows: jax.Array) -> jax.Array:
        return forward(critic, rows, jax.nn.leaky_relu)


@jax.jit
def _generate(generator: Network, limited: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The changed rows, and the network's raw output."""
    rows, low, high = limited[:, 0], limited[:, 1], limited[:, 2]
    raw = forward(generator, jnp.concatenate([rows, noise], axis=1))
    smooth = jax.nn.sigmoid(raw)
    # Stretched so that the limits themselves are reached, with the slope of the plain sigmoid.
    share = smooth + jax.lax.stop_gradient(jnp.clip(1.2 * smooth - 0.1, 0, 1) - smooth)
    return low + share * (high - low), raw


def with_limits(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The generator's input: each row with the least and the greatest value that each cell may take."""
    return np.stack([rows, low, high], axis=1, dtype=np.float32)


def retaining(rows: np.ndarray, retained: np.ndarray) -> np.ndarray:
    """`with_limits` where the features in the mask `retained` stay and all others are free."""
    return with_limits(rows, np.where(retained, rows, 0.0), np.where(retained, rows, 1.0))


@dataclass(frozen=True, eq=False)
class Generator:
    """`losses` are the generator's and the critic's at the last step."""

    network: Network
    losses: np.ndarray

    def generate(self, limited: np.ndarray, random: np.random.Generator) -> np.ndarray:
        padded = np.resize(limited, (-(-len(limited) // _BATCH), _BATCH, *limited.shape[1:]))
        noise = random.random((*padded.shape[:2], NOISE), np.float32)
        batches = [_generate(self.network, *batch)[0] for batch in zip(padded, noise, strict=True)]
        return np.concatenate(batches)[: len(limited)]


def train_generator(
    game: EvasionGame,
    limited: np.ndarray,
    passed: np.ndarray,
    judge: Judge,
    seed: int,
    questions: int = 512,
    steps: int = 32,
) -> Iterator[Generator]:
    """Ask the detector about `questions` generated rows, train for `steps`, yield the generator, and repeat.

    `limited` holds the attack rows, and `passed` rows that the detector lets pass. Neither may be empty.
    """
    random = np.random.default_rng(seed)
    features = limited.shape[2]
    players = new_players(
        game,
        new_network(random, [features + NOISE, *game.generator_widths, features], gain=3.0),
        new_network(random, [features, *game.critic_widths, 1]),
        seed,
    )
    generator, attacks = Generator(players.generator, players.losses), jax.device_put(Pool.of(limited))
    alerted = random.choice(limited[:, 0], questions)
    while True:
        indices = random.integers(len(limited), size=questions)
        seen, alerts = judge(indices, generator.generate(limited[indices], random))
        # Earlier alerts stay a while, so the critic has two sides even when every new row passes.
        alerted = np.concatenate([seen[alerts], alerted])[: 2 * questions]
        quiet = np.concatenate([seen[~alerts], random.choice(passed, questions)])
        pools = (Pool.of(rows, at_least=2 * questions) for rows in (quiet, alerted))
        players = play(game, players, (attacks, *pools), steps)
        generator = Generator(players.generator, players.losses)
        yield generator
