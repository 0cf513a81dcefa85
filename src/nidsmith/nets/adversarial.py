"""The one loop that trains a generator against a critic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nidsmith.errors import TrainingError
from nidsmith.executors import core_count
from nidsmith.nets.compiling import keep_compiled_programs

# Any nest of arrays: weights, optimizer state or training data.
Arrays = Any


@dataclass(frozen=True)
class Game(ABC):
    """What the two networks are after. Subclasses are frozen dataclasses: equal games share compiled code.

    Each loss draws its own batch from `data` with `key`. The critic takes `critic_steps` steps to each of
    the generator's, and after each its weights are cut to `clip`, if that is given.
    """

    critic_steps: int = 1
    clip: float | None = None

    @abstractmethod
    def optimizer(self) -> optax.GradientTransformation: ...

    @abstractmethod
    def critic_loss(self, critic: Arrays, generator: Arrays, data: Arrays, key: jax.Array) -> jax.Array: ...

    @abstractmethod
    def generator_loss(
        self, generator: Arrays, critic: Arrays, data: Arrays, key: jax.Array
    ) -> jax.Array: ...


class Players(NamedTuple):
    """The state of training. `losses` are the generator's and the critic's at the last step."""

    generator: Arrays
    critic: Arrays
    generator_state: Arrays
    critic_state: Arrays
    seed: Any
    step: Any
    losses: Any


def new_players(game: Game, generator: Arrays, critic: Arrays, seed: int) -> Players:
    keep_compiled_programs()
    states = jax.device_get(_start(game, generator, critic))
    return Players(generator, critic, *states, np.uint32(seed % 2**32), np.int32(0), np.zeros(2, np.float32))  # type: ignore[call-arg]


def play(game: Game, players: Players, data: Arrays, steps: int) -> Players:
    """Train for `steps` more generator steps. `data` may change between calls; if its shapes do not,
    nothing is compiled again. Raises TrainingError if a loss or a weight is no longer finite."""
    return _checked(_play(game, players, data, np.int32(steps)))


def play_many(game: Game, players: Sequence[Players], data: Sequence[Arrays], steps: int) -> list[Players]:
    """`play` for independent pairs of the same shapes, such as segments or seeds.

    An accelerator gets them as one batch. On a CPU, threads are faster.
    """
    if jax.default_backend() == "cpu":
        first = play(game, players[0], data[0], 0)  # Compiles once, rather than in every thread.
        with ThreadPoolExecutor(core_count()) as threads:
            return list(threads.map(partial(play, game, steps=steps), [first, *players[1:]], data))
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *zip(players, data, strict=True))
    batch = _checked(_play_batch(game, *stacked, np.int32(steps)))
    return [jax.tree.map(lambda part, index=index: part[index], batch) for index in range(len(players))]


def _checked(players: Players) -> Players:
    players = jax.device_get(players)
    watched = jax.tree.leaves((players.losses, players.generator, players.critic))
    if not all(np.isfinite(part).all() for part in watched):
        raise TrainingError(
            f"The GAN diverged: its loss was not finite after {np.max(players.step)} steps. "
            "Try another seed or another method."
        )
    return players


@partial(jax.jit, static_argnums=0)
def _start(game: Game, generator: Arrays, critic: Arrays) -> tuple[Arrays, Arrays]:
    return game.optimizer().init(generator), game.optimizer().init(critic)


@partial(jax.jit, static_argnums=0)
def _play(game: Game, players: Players, data: Arrays, steps: Any) -> Players:
    def descend(loss: Any, weights: Arrays, state: Arrays, rival: Arrays, key: jax.Array) -> Arrays:
        value, slope = jax.value_and_grad(loss)(weights, rival, data, key)
        change, state = game.optimizer().update(slope, state, weights)
        return optax.apply_updates(weights, change), state, value

    def one_round(_: Any, now: Players) -> Players:
        key = jax.random.fold_in(jax.random.key(now.seed), now.step)
        keys = jax.random.split(key, game.critic_steps + 1)

        def teach_critic(carried: Arrays, key: jax.Array) -> Arrays:
            critic, state, loss = descend(game.critic_loss, *carried, now.generator, key)  # type: ignore[call-arg]
            if (clip := game.clip) is not None:
                critic = jax.tree.map(lambda weight: weight.clip(-clip, clip), critic)
            return (critic, state), loss

        (critic, critic_state), losses = jax.lax.scan(teach_critic, (now.critic, now.critic_state), keys[1:])
        generator, state, loss = descend(
            game.generator_loss, now.generator, now.generator_state, critic, keys[0]
        )
        both = jnp.stack([loss, losses[-1]]).astype(jnp.float32)
        return Players(generator, critic, state, critic_state, now.seed, now.step + 1, both)

    # The number of steps is a value, not a shape, so that one program serves every length of training.
    return jax.lax.fori_loop(0, steps, one_round, players)


@partial(jax.jit, static_argnums=0)
def _play_batch(game: Game, players: Players, data: Arrays, steps: Any) -> Players:
    return jax.vmap(partial(_play, game), in_axes=(0, 0, None))(players, data, steps)
