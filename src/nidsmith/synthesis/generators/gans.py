"""Small GANs, fitted segment by segment. JAX is imported only when one is fitted."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.special import expit

from nidsmith.errors import InputError
from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.checks import check_ranges, checked
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.encodings import Ranks
from nidsmith.synthesis.generators.segments import MAX_SEGMENTS, find_segments, with_strays_apart
from nidsmith.table.scaling import Scaling

MIN_GAN_ROWS = 16
# Networks are this many columns wide, or a multiple, so that most tables reuse a compiled program.
WIDTH_STEP = 16
# Limits of the settings that all GANs have.
RANGES = {"steps": (1, 10_000_000), "batch_size": (2, 4096), "learning_rate": (1e-9, 1), "noise": (1, 1024)}
_MAX_LAYERS = 8


@dataclass(frozen=True)
class Gan(Synthesizer):
    """The GAN with a cross-entropy loss. It takes a few seconds, and may miss part of a segment.

    `ranks` encodes values by rank, else by min-max scaling. `first_split` is a feature and a value to
    segment by before the automatic splits. With `strays_apart`, the odd rows of all segments form one.
    """

    steps: int = 1000
    batch_size: int = 64
    learning_rate: float = 1e-3
    noise: int = 32
    generator_widths: tuple[int, ...] = (25, 50)
    critic_widths: tuple[int, ...] = (50, 100)
    critic_steps: int = 1
    segments: int = MAX_SEGMENTS
    strays_apart: bool = False
    ranks: bool = True
    first_split: tuple[str, float] | None = None

    name = "gan"
    keeps = "every real value of each feature, though not as rows"
    min_rows = MIN_GAN_ROWS
    game: ClassVar[str] = "Vanilla"
    # Inputs that name the segment. With any, one generator serves all segments.
    labels: ClassVar[int] = 0

    def __post_init__(self) -> None:
        check_ranges(self, **RANGES, critic_steps=(1, 100), segments=(1, MAX_SEGMENTS))
        check_ranges(self, generator_widths=(1, 2048), critic_widths=(1, 2048))
        if max(len(self.generator_widths), len(self.critic_widths)) > _MAX_LAYERS:
            raise InputError(f"a network may have at most {_MAX_LAYERS} hidden layers")

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        schema, (columns, nominal) = domain.schema, self._columns(domain)
        first = None
        if self.first_split and self.first_split[0] in schema.index:
            first = rows[:, schema.index[self.first_split[0]]] == self.first_split[1]
        values = rows[:, columns]
        found = find_segments(
            values, np.flatnonzero(nominal).tolist(), self.segments - self.strays_apart, first
        )
        parts = [values[part] for part in (with_strays_apart(values, found) if self.strays_apart else found)]
        # Sorted column by column, the values serve the encodings and no longer form rows.
        arrays = {"ordered": np.vstack([np.sort(part, axis=0) for part in parts])}
        arrays["sizes"] = np.array([len(part) for part in parts], np.int64)
        generators = self._train([self._encoding(part, nominal).forward(part) for part in parts], seed)
        for depth, layers in enumerate(zip(*generators, strict=True)):
            arrays[f"weights{depth}"], arrays[f"biases{depth}"] = map(np.stack, zip(*layers, strict=True))
        return arrays

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        """Each segment gives its share of the rows."""
        columns, nominal = self._columns(domain)
        ordered = checked(arrays, "ordered", np.float64, None, len(columns))
        sizes = checked(arrays, "sizes", np.int64, None, below=len(ordered) + 1)
        require(len(sizes) and sizes.all() and sizes.sum() == len(ordered), "its segments overlap")
        parts, ends = np.split(ordered, sizes.cumsum()[:-1]), sizes.cumsum() / len(ordered)
        encodings = [self._encoding(part, nominal) for part in parts]
        varies = [np.ptp(each.forward(part), axis=0) > 0 for each, part in zip(encodings, parts, strict=True)]
        layers = [
            (
                checked(arrays, f"weights{depth}", np.float32, len(sizes), inputs, outputs),
                checked(arrays, f"biases{depth}", np.float32, len(sizes), outputs),
            )
            for depth, (inputs, outputs) in enumerate(pairwise(self._widths(len(columns))))
        ]
        require(all(np.isfinite(part).all() for layer in layers for part in layer), "a weight is no number")
        labels = np.eye(len(sizes), self.labels)

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            owner = rng.permutation(np.searchsorted(ends, (np.arange(count) + rng.random()) / count))
            rows = np.zeros((count, len(domain.values)), order="F")
            for index, encoding in enumerate(encodings):
                own = np.flatnonzero(owner == index)
                noise = rng.uniform(-1, 1, (len(own), self.noise))
                hidden = np.hstack([noise, np.tile(labels[index], (len(own), 1))], dtype=np.float32)
                for weights, biases in layers:
                    raw = hidden @ weights[index] + biases[index]
                    hidden = np.maximum(raw, 0)
                unit = np.nan_to_num(expit(raw[:, : len(columns)]))
                rows[own[:, None], columns] = encoding.backward(unit * varies[index])
            return rows

        return propose

    def _columns(self, domain: Domain) -> tuple[list[int], np.ndarray]:
        """The generated features, and which of them are nominal."""
        columns = domain.free if self.repair else list(range(len(domain.values)))
        return columns, np.isin(columns, domain.nominal)

    def _encoding(self, values: np.ndarray, nominal: np.ndarray) -> Ranks | Scaling:
        return Ranks.fit(values, nominal) if self.ranks else Scaling.fit(values, log=False)

    def _widths(self, columns: int) -> list[int]:
        return [self.noise + self.labels, *self.generator_widths, -(-columns // WIDTH_STEP) * WIDTH_STEP]

    def _train(self, units: list[np.ndarray], seed: int) -> list:
        """A generator for each segment."""
        from nidsmith.nets.adversarial import new_players, play_many
        from nidsmith.nets.compiling import Pool
        from nidsmith.nets.layers import new_network
        from nidsmith.synthesis.generators import games

        shared = ("critic_steps", "labels", "noise", "batch_size", "learning_rate")
        game = getattr(games, self.game)(**{name: getattr(self, name) for name in shared})
        rng, widths = np.random.default_rng(seed), self._widths(units[0].shape[1])
        tables = []
        for unit, label in zip(units, np.eye(len(units), self.labels), strict=True):
            padded = np.pad(unit, ((0, 0), (0, widths[-1] - unit.shape[1])))
            beside = np.append(np.ptp(padded, axis=0) > 0, label)
            tables.append(np.hstack([padded, np.tile(beside, (len(unit), 1))]))
        if self.labels:
            tables = [np.vstack(tables)]
        critic = [widths[-1] + self.labels, *self.critic_widths, 1]
        players = [
            new_players(game, new_network(rng, widths), new_network(rng, critic), int(rng.integers(2**32)))
            for _ in tables
        ]
        pools = [Pool.of(table, at_least=max(map(len, tables))) for table in tables]
        generators = [trained.generator for trained in play_many(game, players, pools, self.steps)]
        return generators * (len(units) // len(generators))


@dataclass(frozen=True)
class Wgan(Gan):
    """The Wasserstein GAN, whose critic has clipped weights (Arjovsky et al. 2017)."""

    critic_steps: int = 3

    name = "wgan"
    game = "Wasserstein"


@dataclass(frozen=True)
class WganGp(Gan):
    """The Wasserstein GAN with a gradient penalty (Gulrajani et al. 2017)."""

    learning_rate: float = 2e-3
    critic_steps: int = 2

    name = "wgan-gp"
    game = "Penalised"


@dataclass(frozen=True)
class Cgan(Gan):
    """What Zhao, Fok and Thing call CTGAN: a conditional GAN with an MMD loss and a penalised critic."""

    steps: int = 1500
    learning_rate: float = 5e-4
    generator_widths: tuple[int, ...] = (40, 80, 160)
    critic_widths: tuple[int, ...] = (160, 80, 40)

    name = "cgan"
    game = "ConditionalGame"
    labels = MAX_SEGMENTS
