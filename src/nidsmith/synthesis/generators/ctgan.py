"""CTGAN, written from its paper. JAX is imported only when one is fitted."""

from dataclasses import dataclass

import numpy as np

from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.encodings import MODES, Modes
from nidsmith.synthesis.generators.gans import MIN_GAN_ROWS


@dataclass(frozen=True)
class Ctgan(Synthesizer):
    """Mode-specific normalisation, a conditional generator and training by sampling (Xu et al. 2019).

    The slowest method here, and it needs thousands of rows to do well.
    """

    steps: int = 900

    name = "ctgan"
    min_rows = MIN_GAN_ROWS

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        from nidsmith.nets.adversarial import new_players, play
        from nidsmith.synthesis.generators import ctgan_game as nets

        rng, game = np.random.default_rng(seed), nets.CtganGame()
        candidates = domain.free if self.repair else range(rows.shape[1])
        columns = [index for index in candidates if len(np.unique(rows[:, index])) > 1] or [0]
        encoding = Modes.fit(rows[:, columns], np.isin(columns, domain.nominal), seed)
        modes, offsets = encoding.forward(rows[:, columns], rng)
        counts = (modes[:, :, None] == np.arange(MODES)).sum(axis=0)
        # Conditions name a value of a discrete column; a table without one uses the modes of any column.
        discrete = (encoding.spread > 0).sum(axis=1) <= 1
        counts *= (discrete | ~discrete.any())[:, None]
        conditions = _draw_conditions(np.log1p(counts), nets.DRAWS, rng)
        matching = _matching_rows(modes, conditions, rng)
        lessons = nets.Lessons(
            conditions,
            modes[matching].astype(np.int32),
            offsets[matching].astype(np.float32),
            encoding.share > 0,
            encoding.spread > 0,
        )
        players = new_players(game, *nets.new_networks(rng, len(columns)), seed)
        generator = play(game, players, lessons, self.steps).generator

        def batch(rng: np.random.Generator) -> np.ndarray:
            wanted = _draw_conditions(counts, nets.SAMPLE_BATCH, rng)
            drawn = nets.sample(generator, lessons, wanted, rng.integers(2**32, dtype=np.uint32))
            return encoding.backward(*map(np.asarray, drawn))

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            proposed = np.tile(rows[0], (count, 1))
            proposed[:, columns] = np.vstack([batch(rng) for _ in range(0, count, nets.SAMPLE_BATCH)])[:count]
            return proposed

        return propose


def _draw_conditions(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A column evenly, then one of its modes by weight."""
    chances = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)).ravel()
    return rng.choice(len(chances), count, p=chances / chances.sum()).astype(np.int32)


def _matching_rows(modes: np.ndarray, conditions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    matching = np.empty(len(conditions), int)
    for condition in np.unique(conditions):
        asked = conditions == condition
        matching[asked] = rng.choice(
            np.flatnonzero(modes[:, condition // MODES] == condition % MODES), asked.sum()
        )
    return matching
