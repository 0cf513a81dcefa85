"""One protocol, one seed and one generator: fit it, judge its rows, and train a forest on each multiple."""

from dataclasses import dataclass, replace

import numpy as np

from nidsmith.detectors import forest, tree
from nidsmith.detectors.examples import Examples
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
VALIDATORS = {"forest": forest.fit, "tree": tree.fit}


@dataclass(frozen=True)
class ScoresOnBoth:
    """A detector on a fifth of its own table, generated rows included, and on real rows."""

    on_generated: Scores | None
    on_real: Scores


@dataclass(frozen=True)
class GeneratorFigures:
    segments: tuple[int, ...]
    likeness: dict[str, Closeness]
    validation: dict[str, ScoresOnBoth]
    multiples: dict[int, ScoresOnBoth]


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
    def of(cls, data: BotnetData, protocol: str, seed: int) -> "Division":
        test, botnet = data.tests[protocol, seed], data.is_botnet
        features = top_features(data.examples, ~test)
        roles = (botnet, botnet) if protocol == AS_PUBLISHED else (botnet & ~test, botnet & test)
        return cls(features, narrowed(data.examples, features), test, *roles)


def run_baseline(data: BotnetData, _: AugmentationSettings, protocol: str, seed: int) -> ProtocolFigures:
    division = Division.of(data, protocol, seed)
    detector = forest.fit(division.examples.take(~division.test), seed)
    scores = score(detector, division.examples.take(division.test), data.benign_share)
    return ProtocolFigures(division.features, scores, {})


def run_trial(
    data: BotnetData, settings: AugmentationSettings, cell: tuple[str, str], seed: int
) -> GeneratorFigures:
    protocol, method = cell
    division, botnet = Division.of(data, protocol, seed), data.is_botnet
    examples, test = division.examples, division.test
    fitted = _as_published(method).fit(data.botnet.take(division.teaching[botnet]), seed)
    real = data.botnet.take(division.judging[botnet])
    generated = fitted.sample(len(real), seed)
    closeness = {
        name: compare(real.features[name].to_numpy(), generated.features[name].to_numpy(), seed)
        for name in PUBLISHED["cosines"]
    }
    taught = int(division.teaching.sum())
    others = examples.take(~test & ~botnet)

    def with_multiple(multiple: int) -> ScoresOnBoth:
        rows = _sample(fitted, examples, multiple * taught, seed)
        if protocol != AS_PUBLISHED:
            detector = forest.fit(_plus(others, rows), seed)
            return ScoresOnBoth(None, score(detector, examples.take(test), data.benign_share))
        fifth = len(rows) // FIFTHS
        detector = forest.fit(_plus(others, rows[fifth:]), seed)
        mixed = _plus(examples.take(test & ~botnet), rows[:fifth])
        # The paper scores the real Botnet rows alone, so nothing can be wrongly called Botnet.
        return ScoresOnBoth(score(detector, mixed), score(detector, examples.take(botnet)))

    return GeneratorFigures(
        tuple(map(int, fitted.arrays.get("sizes", [taught]))),
        closeness,
        _validate(division, _sample(fitted, examples, taught, seed), int(botnet.sum()), seed),
        {multiple: with_multiple(multiple) for multiple in settings.multiples},
    )


def _as_published(method: str) -> Synthesizer:
    """No repair; and for a GAN, min-max scaling and segments by port 8080 first."""
    chosen = replace(synthesizer(method), repair=False)
    return replace(chosen, ranks=False, first_split=("dst_port", 8080)) if isinstance(chosen, Gan) else chosen


def _sample(fitted: Fitted, like: Examples, count: int, seed: int) -> np.ndarray:
    return fitted.sample(count, seed).to_array(like.schema, np.float32)


def _plus(examples: Examples, botnet_rows: np.ndarray) -> Examples:
    count = len(botnet_rows)
    return examples.plus(botnet_rows, np.full(count, examples.classes.index(BOTNET)), np.ones(count))


def _validate(
    division: Division, generated: np.ndarray, botnet_rows: int, seed: int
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
    detectors = {name: fit(table.take(~held), seed) for name, fit in VALIDATORS.items()}
    return {
        name: ScoresOnBoth(score(each, table.take(held)), score(each, real))
        for name, each in detectors.items()
    }
