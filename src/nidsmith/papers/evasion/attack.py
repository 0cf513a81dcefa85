"""Section 2.3: the paper's GAN, as a setting of the IDSGAN generator."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.mlp import HIDDEN
from nidsmith.model.scorer import Scorer
from nidsmith.papers.evasion.preparation import CLASSES, Encoding
from nidsmith.papers.evasion.settings import ATTACKS, LEARNING_RATES, EvasionSettings
from nidsmith.papers.scores import likeliest
from nidsmith.robustness.searches.generator import EvasionGame, Generator, retaining, train_generator
from nidsmith.schema.threat_files import load_threat_model

# The paper asks the detector after every batch, which leaves compiled code each time. We ask in rounds.
MAX_STEPS_PER_ROUND = 128
QUESTIONS_PER_ROUND = 256


@dataclass(frozen=True, eq=False)
class Attack:
    """One group of classes, and the mask of the functional features that its rows retain."""

    name: str
    encoding: Encoding
    retained: np.ndarray
    restore_after: bool = False

    @classmethod
    def named(cls, name: str, encoding: Encoding, retain: bool, restore_after: bool = False) -> Attack:
        free = load_threat_model("nsl-kdd", encoding.schema).movable(ATTACKS[name][0], encoding.schema)
        retained = np.array([retain and each not in free for each in encoding.schema.names])
        return cls(name, encoding, retained, restore_after)

    def among(self, examples: Examples) -> Examples:
        return examples.take(np.isin(examples.labels, [CLASSES.index(name) for name in ATTACKS[self.name]]))

    def settle(self, originals: np.ndarray, proposed: np.ndarray) -> np.ndarray:
        return np.where(self.retained, originals, self.encoding.adjust(proposed))

    def _limited(self, rows: np.ndarray) -> np.ndarray:
        return retaining(rows, self.retained & (not self.restore_after))

    def perturb(self, generator: Generator, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.settle(rows, generator.generate(self._limited(rows), random))

    def borrow(self, normal: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """What a GAN has to beat: the free features of one random normal row, with no question asked."""
        return np.where(self.retained, rows, random.choice(normal, len(rows)))

    def saturate(self, rows: np.ndarray) -> np.ndarray:
        """Every free feature at its greatest value, which no real flow has."""
        return np.where(self.retained, rows, np.float32(1))

    def train(
        self, detector: Scorer, examples: Examples, optimizer: Any, settings: EvasionSettings, seed: int
    ) -> Generator:
        """The discriminator has the layers of the network detector, and learns the answers of `detector`."""
        rows, normal = self.among(examples).rows, examples.rows[examples.labels == 0]
        # No more normal rows are asked about than training can use.
        normal = normal[:: 1 + len(normal) // (16 * QUESTIONS_PER_ROUND)]

        def alerts(unit: np.ndarray) -> np.ndarray:
            return likeliest(detector, unit) > 0

        def judge(indices: np.ndarray, proposed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            settled = self.settle(rows[indices], proposed)
            return settled, alerts(settled)

        game = EvasionGame(
            clip=None,
            batch_size=settings.batch_size,
            method=optimizer,
            learning_rate=LEARNING_RATES[optimizer],
            loss="cross_entropy",
            generator_widths=HIDDEN,
            critic_widths=HIDDEN,
        )
        steps = settings.epochs * math.ceil(len(rows) / settings.batch_size)
        rounds = max(math.ceil(steps / MAX_STEPS_PER_ROUND), settings.epochs)
        passed = normal[~alerts(normal)]
        lessons = train_generator(
            game,
            self._limited(rows),
            passed if len(passed) else normal,
            judge,
            seed,
            QUESTIONS_PER_ROUND,
            round(steps / rounds),
        )
        return next(islice(lessons, rounds - 1, None))
