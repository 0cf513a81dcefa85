"""One protocol, one seed and one generator: fit it, judge its rows, and train a forest on each multiple."""

from dataclasses import dataclass, replace

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import forest, tree
from nidsmith.model.scorer import Scorer
from nidsmith.papers.augmentation.closeness import Closeness, compare
from nidsmith.papers.augmentation.preparation import (
    AS_PUBLISHED,
    BOTNET,
    FIFTHS,
    PUBLISHED,
    BotnetData,
    narrowed,
    top_features,
)
from nidsmith.papers.augmentation.settings import AugmentationSettings
from nidsmith.papers.scores import Scores, score
from nidsmith.synthesis.base import Fitted, Synthesizer
from nidsmith.synthesis.generators.gans import Gan
from nidsmith.synthesis.registry import synthesizer

VALIDATION_BENIGN_ROWS = 10_000
VALIDATORS = ("forest", "tree")


@dataclass(frozen=True)
class ScoresOnBoth:
    """A detector on a fifth of its own table, generated rows included, and on real rows."""

    on_generated: Scores | None
    on_real: Scores


@dataclass(frozen=True)
class GeneratorFigures:
    """In `multiples` generated rows replace the real ones. In `added`, held out only, they join them."""

    segments: tuple[int, ...]
    likeness: dict[str, Closeness]
    validation: dict[str, ScoresOnBoth]
    multiples: dict[int, ScoresOnBoth]
    added: dict[int, Scores]


@dataclass(frozen=True)
class ProtocolFigures:
    features: tuple[str, ...]
    baseline: Scores
    methods: dict[str, GeneratorFigures]


@dataclass(frozen=True, eq=False)
class Division:
    """The top features, the test rows, and which Botnet rows teach the generator and which judge it.

    As published, all Botnet rows do both. Held out, no row does both.
    """

    features: tuple[str, ...]
    examples: Examples
    test: np.ndarray
    teaching: np.ndarray
    judging: np.ndarray

    @classmethod
    def of(cls, data: BotnetData, protocol: str, seed: int) -> Division:
        test, botnet = data.tests[protocol, seed], data.is_botnet
        features = top_features(data.examples, ~test)
        roles = (botnet, botnet) if protocol == AS_PUBLISHED else (botnet & ~test, botnet & test)
        return cls(features, narrowed(data.examples, features), test, *roles)


def run_baseline(
    data: BotnetData, settings: AugmentationSettings, protocol: str, seed: int
) -> ProtocolFigures:
    division = Division.of(data, protocol, seed)
    detector = _forest(division.examples.take(~division.test), settings, seed)
    scores = score(detector, division.examples.take(division.test), data.benign_share)
    return ProtocolFigures(division.features, scores, {})


def run_trial(
    data: BotnetData, settings: AugmentationSettings, cell: tuple[str, str], seed: int
) -> GeneratorFigures:
    protocol, method = cell
    division, botnet = Division.of(data, protocol, seed), data.is_botnet
    examples, test = division.examples, division.test
    fitted = as_published(method).fit(data.botnet.take(division.teaching[botnet]), seed)
    real = data.botnet.take(division.judging[botnet])
    generated = fitted.sample(len(real), seed)
    closeness = {
        name: compare(real.features[name].to_numpy(), generated.features[name].to_numpy(), seed)
        for name in PUBLISHED["cosines"]
    }
    taught = int(division.teaching.sum())
    others = examples.take(~test & ~botnet)
    made = {multiple: _sample(fitted, examples, multiple * taught, seed) for multiple in settings.multiples}

    def held_out(training: Examples) -> Scores:
        return score(_forest(training, settings, seed), examples.take(test), data.benign_share)

    def replacing(rows: np.ndarray) -> ScoresOnBoth:
        if protocol != AS_PUBLISHED:
            return ScoresOnBoth(None, held_out(_plus(others, rows)))
        fifth = len(rows) // FIFTHS
        detector = _forest(_plus(others, rows[fifth:]), settings, seed)
        mixed = _plus(examples.take(test & ~botnet), rows[:fifth])
        # The paper scores the real Botnet rows alone, so nothing can be wrongly called Botnet.
        return ScoresOnBoth(score(detector, mixed), score(detector, examples.take(botnet)))

    return GeneratorFigures(
        tuple(map(int, fitted.arrays.get("sizes", [taught]))),
        closeness,
        _validate(division, _sample(fitted, examples, taught, seed), int(botnet.sum()), settings, seed),
        {multiple: replacing(rows) for multiple, rows in made.items()},
        # As published, the generator has seen the test rows, so this arm would mean nothing.
        {
            m: held_out(_plus(examples.take(~test), rows))
            for m, rows in made.items()
            if protocol != AS_PUBLISHED
        },
    )


def as_published(method: str) -> Synthesizer:
    """No repair; and for a GAN, min-max scaling and uniform segments, by port 8080 first."""
    chosen = replace(synthesizer(method), repair=False)
    if isinstance(chosen, Gan):
        return replace(chosen, ranks=False, strays_apart=True, first_split=("dst_port", 8080))
    return chosen


def _forest(examples: Examples, settings: AugmentationSettings, seed: int) -> Scorer:
    return forest.fit(examples, seed, n_estimators=settings.trees)


def _sample(fitted: Fitted, like: Examples, count: int, seed: int) -> np.ndarray:
    return fitted.sample(count, seed).to_array(like.schema, np.float32)


def _plus(examples: Examples, botnet_rows: np.ndarray) -> Examples:
    count = len(botnet_rows)
    return examples.plus(botnet_rows, np.full(count, examples.classes.index(BOTNET)), np.ones(count))


def _validate(
    division: Division, generated: np.ndarray, botnet_rows: int, settings: AugmentationSettings, seed: int
) -> dict[str, ScoresOnBoth]:
    """Section 3.6.3: train on generated and benign rows, and test on real Botnet and other benign rows."""
    examples, random = division.examples, np.random.default_rng(seed)

    def benign(side: np.ndarray, beside: int) -> np.ndarray:
        """As many for each Botnet row as in the paper, so that precision stays comparable."""
        indices = random.permutation(np.flatnonzero(side & (examples.labels == 0)))
        return np.isin(np.arange(len(side)), indices[: VALIDATION_BENIGN_ROWS * beside // botnet_rows])

    table = _plus(examples.take(benign(~division.test, len(generated))), generated)
    real = examples.take(benign(division.test, int(division.judging.sum())) | division.judging)
    held = random.permutation(len(table)) % FIFTHS == 0
    training = table.take(~held)
    detectors = _forest(training, settings, seed), tree.fit(training, seed)
    return {
        name: ScoresOnBoth(score(each, table.take(held)), score(each, real))
        for name, each in zip(VALIDATORS, detectors, strict=True)
    }
