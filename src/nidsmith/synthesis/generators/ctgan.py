"""CTGAN, written from its paper. JAX is imported only when one is fitted or opened."""

from dataclasses import dataclass

import numpy as np

from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.synthesis.base import MAX_FITTED_ROWS, Proposer, Synthesizer
from nidsmith.synthesis.checks import check_ranges, checked
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.encodings import MODES, Modes
from nidsmith.synthesis.generators.gans import MIN_GAN_ROWS, RANGES, Gan


@dataclass(frozen=True)
class Ctgan(Synthesizer):
    """Mode-specific normalisation, a conditional generator and training by sampling (Xu et al. 2019).

    The slowest method here, and it needs thousands of rows to do well. The paper has twice this `noise` and
    `width`. `batch_size` is rounded up to whole packs of ten.
    """

    steps: int = 900
    batch_size: int = 100
    learning_rate: float = 5e-4
    noise: int = 64
    width: int = 128

    name = "ctgan"
    keeps = Gan.keeps
    min_rows = MIN_GAN_ROWS

    def __post_init__(self) -> None:
        check_ranges(self, **RANGES, width=(1, 2048))

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        import jax

        from nidsmith.nets.adversarial import new_players, play
        from nidsmith.synthesis.generators import ctgan_game as nets

        rng, batch_size = np.random.default_rng(seed), self.batch_size + -self.batch_size % nets.PACK
        game = nets.CtganGame(batch_size=batch_size, learning_rate=self.learning_rate)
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
        players = new_players(game, *nets.new_networks(rng, len(columns), self.noise, self.width), seed)
        weights = jax.tree.leaves(play(game, players, lessons, self.steps).generator)
        return {f"weights{index}": array for index, array in enumerate(weights)} | {
            "columns": np.array(columns, np.int64),
            "constants": np.fmin.reduce(rows),
            "modes": np.stack([encoding.centre, encoding.spread, encoding.value, encoding.share]),
            "counts": counts,
            "conditions": conditions[: nets.BASIS],
        }

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        import jax

        from nidsmith.synthesis.generators import ctgan_game as nets

        constants = checked(arrays, "constants", np.float64, len(domain.values))
        columns = checked(arrays, "columns", np.int64, None, below=len(constants))
        encoding = Modes(*checked(arrays, "modes", np.float64, 4, len(columns), MODES))
        counts = checked(arrays, "counts", np.int64, len(columns), MODES, below=MAX_FITTED_ROWS + 1)
        require(counts.any() and len(columns) <= len(constants), "its conditions do not fit its features")
        conditions = checked(arrays, "conditions", np.int32, nets.BASIS, below=counts.size)
        lessons = nets.Lessons(conditions, None, None, encoding.share > 0, None)
        untrained = nets.new_networks(np.random.default_rng(0), len(columns), self.noise, self.width)[0]
        like, structure = jax.tree.flatten(untrained)
        weights = [checked(arrays, f"weights{n}", np.float32, *array.shape) for n, array in enumerate(like)]
        generator = jax.tree.unflatten(structure, weights)

        def batch(rng: np.random.Generator) -> np.ndarray:
            wanted = _draw_conditions(counts, nets.SAMPLE_BATCH, rng)
            drawn = nets.sample(generator, lessons, wanted, rng.integers(2**32, dtype=np.uint32))
            return encoding.backward(*map(np.asarray, drawn))

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            proposed = np.tile(constants, (count, 1))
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
