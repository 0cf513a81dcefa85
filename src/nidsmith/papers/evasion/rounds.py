"""One detector and one seed: fit it, attack it, retrain it on adversarial rows, and attack it afresh."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.model.scorer import Scorer
from nidsmith.papers.evasion.attack import Attack
from nidsmith.papers.evasion.detectors import SEEDLESS, fit_detector
from nidsmith.papers.evasion.preparation import CLASSES, KddData
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.scores import Scores, Spread, likeliest, score
from nidsmith.robustness.searches.generator import Generator

ORIGINAL, BORROWED, SATURATED = "original", "borrowed", "saturated"
# The detector as first trained; the retrained one against the generators that it learnt from; and against
# new ones.
PLAIN, REPLAYED, FRESH = "plain", "replayed", "fresh"
Generators = dict[tuple[Attack, str], Generator]


@dataclass(frozen=True)
class Evasion:
    """One attack's test rows before one detector. `traffic` names the GAN's optimizer, or another way.

    `detection_rate` is the paper's: a row named as another attack class is missed. `called` counts the rows
    given each class.
    """

    detector: str
    stage: str
    attack: str
    traffic: str
    test: str
    called: list[float]
    detection_rate: Spread
    evasion_increase: Spread
    called_normal: Spread


@dataclass(frozen=True)
class DetectorFigures:
    scores: dict[str, Scores]
    retrained_scores: dict[str, Scores] = field(default_factory=dict)
    evasions: dict[tuple[str, ...], Evasion] = field(default_factory=dict)


def attack_detector(data: KddData, settings: EvasionSettings, kind: str, seed: int) -> DetectorFigures:
    is_repeat = kind in SEEDLESS and seed != settings.seeds[0]
    if is_repeat and kind not in settings.detectors:
        return DetectorFigures({})
    detector = fit_detector(kind, data.detector_half, settings, seed)
    scores = {} if is_repeat else {name: score(detector, part) for name, part in data.parts.items()}
    if kind not in settings.detectors:
        return DetectorFigures(scores)
    attacks = [
        Attack.named(name, data.encoding, settings.retain, settings.restore_after)
        for name in settings.attacks
    ]
    normal = data.gan_half.rows[data.gan_half.labels == 0]

    def generators_against(target: Scorer, gan_seed: int) -> Generators:
        return {
            (attack, optimizer): attack.train(target, data.gan_half, optimizer, settings, gan_seed)
            for attack in attacks
            for optimizer in settings.optimizers
        }

    def evasions(stage: str, target: Scorer, generators: Generators) -> dict[tuple[str, ...], Evasion]:
        found: dict[tuple[str, ...], Evasion] = {}
        for attack, (name, test) in product(attacks, data.tests.items()):
            real = attack.among(test)
            traffic = {ORIGINAL: real.rows} | {
                optimizer: attack.perturb(generators[attack, optimizer], real.rows, _random(seed))
                for optimizer in settings.optimizers
            }
            if stage != REPLAYED:
                traffic[BORROWED] = attack.borrow(normal, real.rows, _random(seed))
            if stage == PLAIN:
                traffic[SATURATED] = attack.saturate(real.rows)
            called = {how: likeliest(target, rows) for how, rows in traffic.items()}
            rates = {how: (labels == real.labels).mean() for how, labels in called.items()}
            for how, labels in called.items():
                increase = 1 - rates[how] / rates[ORIGINAL] if rates[ORIGINAL] and how != ORIGINAL else np.nan
                key, counts = (
                    (kind, stage, attack.name, how, name),
                    np.bincount(labels, minlength=len(CLASSES)),
                )
                spreads = map(Spread.of, (rates[how], increase, counts[0] / len(labels)))
                found[key[1:]] = Evasion(*key, [*counts.tolist()], *spreads)
        return found

    first = generators_against(detector, seed)
    retrained = fit_detector(kind, _with_adversarial_rows(data, first, seed), settings, seed)
    return DetectorFigures(
        scores,
        {name: score(retrained, test) for name, test in data.tests.items()},
        evasions(PLAIN, detector, first)
        | evasions(REPLAYED, retrained, first)
        | evasions(FRESH, retrained, generators_against(retrained, seed + 2**31)),
    )


def _random(seed: int) -> np.random.Generator:
    """Anew for each use, so that a figure does not depend on which others are asked for."""
    return np.random.default_rng(seed)


def _with_adversarial_rows(data: KddData, generators: Generators, seed: int) -> Examples:
    """The detector's half, and each attack row of the GAN's half as one of its generators changes it."""
    examples, optimizers = data.detector_half, list(dict.fromkeys(optimizer for _, optimizer in generators))
    for (attack, optimizer), generator in generators.items():
        real = attack.among(data.gan_half)
        own = real.take(np.arange(len(real)) % len(optimizers) == optimizers.index(optimizer))
        if len(own):
            rows = attack.perturb(generator, own.rows, _random(seed))
            examples = examples.plus(rows, own.labels, own.weights)
    return examples
