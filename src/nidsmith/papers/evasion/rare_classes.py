"""Section 5's proposal, measured: generated rows for R2L and U2R, beside the simple remedies."""

from dataclasses import dataclass, replace

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import forest
from nidsmith.model.scorer import attack_log_odds
from nidsmith.model.thresholds import shared_thresholds
from nidsmith.papers.evasion.attack import Attack
from nidsmith.papers.evasion.preparation import CLASSES, RARE, KddData
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.scores import Scores, score
from nidsmith.synthesis.registry import synthesizer

NOTHING, WEIGHTS, OWN_GAN = "no remedy", "class weights", "the paper's GAN"
ADDED_ROWS = 2000
FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class RemedyFigures:
    """A forest's results by test file: by the likeliest class, and at a threshold for FALSE_ALARMS."""

    likeliest: dict[str, Scores]
    at_budget: dict[str, Scores]


def try_remedy(data: KddData, settings: EvasionSettings, remedy: str, seed: int) -> RemedyFigures:
    """The threshold is set on the normal rows of the GAN's half, which nothing here is fitted on."""
    detector = forest.fit(_training_rows(data, settings, remedy, seed), seed)
    normal = attack_log_odds(detector.predict(data.gan_half.rows[data.gan_half.labels == 0]))
    threshold = shared_thresholds(normal[None], np.ones(1), FALSE_ALARMS)[0]

    def at_budget(test: Examples) -> Scores:
        outputs = detector.predict(test.rows)
        called = np.where(attack_log_odds(outputs) > threshold, 1 + outputs[:, 1:].argmax(axis=1), 0)
        return Scores.of(test, called)

    return RemedyFigures(
        {name: score(detector, test) for name, test in data.tests.items()},
        {name: at_budget(test) for name, test in data.tests.items()},
    )


def _training_rows(data: KddData, settings: EvasionSettings, remedy: str, seed: int) -> Examples:
    half, labels = data.detector_half, [CLASSES.index(name) for name in RARE]
    if remedy == NOTHING:
        return half
    if remedy == WEIGHTS:
        # As much weight as the other remedies add in rows.
        gains = 1 + ADDED_ROWS / np.bincount(half.labels)[half.labels]
        return replace(half, weights=np.where(np.isin(half.labels, labels), gains, 1.0))
    if remedy == OWN_GAN:
        attack, random = Attack.named("R2L+U2R", data.encoding, retain=True), np.random.default_rng(seed)
        generator = attack.train(forest.fit(half, seed), half, settings.optimizers[0], settings, seed)
        real = [random.choice(half.rows[half.labels == label], ADDED_ROWS) for label in labels]
        rows = attack.perturb(generator, np.concatenate(real), random)
    else:
        made = [synthesizer(remedy).fit(data.rare[name], seed).sample(ADDED_ROWS, seed) for name in RARE]
        rows = np.concatenate([data.encoding.examples(flows).rows for flows in made])
    return half.plus(rows, np.repeat(labels, ADDED_ROWS), np.ones(len(rows)))
