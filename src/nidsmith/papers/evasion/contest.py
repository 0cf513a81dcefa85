"""One detector and one seed: fit it, attack it, retrain it on adversarial rows, and attack it afresh."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.evaluation.metrics import Metrics
from nidsmith.model.scorer import Scorer
from nidsmith.papers.evasion.attack import Attack
from nidsmith.papers.evasion.detectors import fit_detector
from nidsmith.papers.evasion.preparation import CLASSES, Prepared
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.scores import score
from nidsmith.robustness.searches.generator import Generator

ORIGINAL, BORROWED = "original", "borrowed"
# The detector as first trained; the retrained one against the generators that it learnt from; and against
# new ones.
PLAIN, REPLAYED, FRESH = "plain", "replayed", "fresh"
Generators = dict[tuple[Attack, str], Generator]


class Round(NamedTuple):
    """`traffic` is ORIGINAL, BORROWED or the optimizer of the GAN that changed the rows."""

    stage: str
    attack: str
    traffic: str
    test: str


class Tally(NamedTuple):
    """How many attack rows were given each class, and the share that got their own."""

    called: list[int]
    detection_rate: float


@dataclass(frozen=True)
class Contest:
    scores: dict[str, Metrics]
    retrained_scores: dict[str, Metrics] = field(default_factory=dict)
    tallies: dict[Round, Tally] = field(default_factory=dict)


def hold_contest(data: Prepared, settings: EvasionSettings, kind: str, seed: int) -> Contest:
    detector = fit_detector(kind, data.detector_half, settings, seed)
    scores = {name: score(detector, part) for name, part in data.parts.items()}
    if kind not in settings.detectors:
        return Contest(scores)
    attacks = [Attack.named(name, data.encoding, settings.retain) for name in settings.attacks]
    normal = data.gan_half.rows[data.gan_half.labels == 0]

    def generators_against(target: Scorer, gan_seed: int) -> Generators:
        return {
            (attack, optimizer): attack.train(target, data.gan_half, optimizer, settings, gan_seed)
            for attack in attacks
            for optimizer in settings.optimizers
        }

    def tallies(stage: str, target: Scorer, generators: Generators) -> dict[Round, Tally]:
        found = {}
        for attack in attacks:
            for name, test in data.tests.items():
                real = attack.among(test)
                traffic = {
                    optimizer: attack.perturb(generators[attack, optimizer], real.rows, _random(seed))
                    for optimizer in settings.optimizers
                }
                if stage != REPLAYED:
                    traffic |= {
                        ORIGINAL: real.rows,
                        BORROWED: attack.borrow(normal, real.rows, _random(seed)),
                    }
                for how, rows in traffic.items():
                    called = target.predict(rows).argmax(axis=1)
                    counts = np.bincount(called, minlength=len(CLASSES)).tolist()
                    found[Round(stage, attack.name, how, name)] = Tally(
                        counts, (called == real.labels).mean()
                    )
        return found

    first = generators_against(detector, seed)
    retrained = fit_detector(kind, _with_adversarial_rows(data, first, seed), settings, seed)
    return Contest(
        scores,
        {name: score(retrained, test) for name, test in data.tests.items()},
        tallies(PLAIN, detector, first)
        | tallies(REPLAYED, retrained, first)
        | tallies(FRESH, retrained, generators_against(retrained, seed + 2**31)),
    )


def _random(seed: int) -> np.random.Generator:
    """Anew for each use, so that a figure does not depend on which others are asked for."""
    return np.random.default_rng(seed)


def _with_adversarial_rows(data: Prepared, generators: Generators, seed: int) -> Examples:
    """The detector's half, and each attack row of the GAN's half as one of its generators changes it."""
    examples, optimizers = data.detector_half, list(dict.fromkeys(optimizer for _, optimizer in generators))
    for (attack, optimizer), generator in generators.items():
        real = attack.among(data.gan_half)
        own = real.take(np.arange(len(real)) % len(optimizers) == optimizers.index(optimizer))
        if len(own):
            rows = attack.perturb(generator, own.rows, _random(seed))
            examples = examples.plus(rows, own.labels, own.weights)
    return examples
