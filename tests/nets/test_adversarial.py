from dataclasses import dataclass

import jax
import numpy as np
import optax
import pytest

from nidsmith.errors import TrainingError
from nidsmith.nets.adversarial import Game, new_players, play, play_many
from nidsmith.nets.compiling import Pool
from nidsmith.nets.layers import forward, new_network
from nidsmith.nets.losses import wasserstein


@dataclass(frozen=True)
class FindTheMean(Game):
    """The generator is one number."""

    def optimizer(self):
        return optax.rmsprop(0.01)

    def critic_loss(self, critic, generator, data, key):
        return wasserstein(forward(critic, data.draw(key, 16)), forward(critic, generator))

    def generator_loss(self, generator, critic, data, key):
        return -forward(critic, generator).mean()


GAME = FindTheMean(critic_steps=3, clip=0.05)


def players(seed=0):
    return new_players(
        GAME, np.zeros((1, 1), np.float32), new_network(np.random.default_rng(0), [1, 1]), seed
    )


def around(mean):
    return Pool.of(np.random.default_rng(0).normal(mean, 0.1, (50, 1)))


def test_the_generator_reaches_the_data_and_the_critic_stays_clipped():
    trained = play(GAME, players(), around(1.5), 400)
    assert trained.generator.item() == pytest.approx(1.5, abs=0.15)
    assert np.abs(trained.critic[0].weight).max() <= np.float32(0.05)


def test_stretches_add_up_to_one_run():
    data = around(1.5)
    whole, halves = play(GAME, players(), data, 300), play(GAME, play(GAME, players(), data, 100), data, 200)
    assert whole.generator == halves.generator


def test_divergence_is_an_error():
    with pytest.raises(TrainingError, match="diverged"):
        play(GAME, players(), around(np.nan), 5)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_threads_and_batches_give_what_single_runs_give(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    starts, data = [players(1), players(2)], [around(1.0), around(-2.0)]
    for together, start, pool in zip(play_many(GAME, starts, data, 60), starts, data, strict=True):
        np.testing.assert_allclose(together.generator, play(GAME, start, pool, 60).generator, rtol=1e-4)


def test_padding_is_never_drawn():
    pool = jax.device_put(Pool.of(np.ones((3, 1))))
    assert (jax.jit(lambda pool: pool.draw(jax.random.key(0), 500))(pool) == 1).all()
