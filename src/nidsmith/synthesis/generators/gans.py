"""Small GANs, fitted segment by segment. JAX is imported only when one is fitted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit

from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.encodings import Ranks
from nidsmith.synthesis.generators.segments import find_segments
from nidsmith.table.scaling import Scaling

if TYPE_CHECKING:
    from nidsmith.nets.layers import Network

MIN_GAN_ROWS = 16
# Networks are this many columns wide, or a multiple, so that most tables reuse a compiled program.
WIDTH_STEP = 16


@dataclass(frozen=True, eq=False)
class _Segment:
    encoding: Ranks | Scaling
    unit: np.ndarray
    varies: np.ndarray


@dataclass(frozen=True, eq=False)
class SegmentProposer:
    """Each segment gives its share of the rows. `columns` are the places of the generated features."""

    segments: list[_Segment]
    generators: "list[Network]"
    labels: np.ndarray
    columns: list[int]
    template: np.ndarray

    @property
    def segment_sizes(self) -> tuple[int, ...]:
        return tuple(len(segment.unit) for segment in self.segments)

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from nidsmith.nets.layers import forward

        ends = np.cumsum(self.segment_sizes)
        owner = rng.permutation(
            np.searchsorted(ends / ends[-1], (np.arange(count) + rng.random()) / max(count, 1))
        )
        rows = np.tile(self.template, (count, 1))
        for index, (segment, generator) in enumerate(zip(self.segments, self.generators, strict=True)):
            own = np.flatnonzero(owner == index)
            noise = rng.uniform(-1, 1, (len(own), len(generator[0].weight) - self.labels.shape[1]))
            inputs = np.hstack([noise, np.tile(self.labels[index], (len(own), 1))], dtype=np.float32)
            unit = expit(forward(generator, inputs, lambda hidden: np.maximum(hidden, 0)))
            rows[own[:, None], self.columns] = segment.encoding.backward(
                unit[:, : len(self.columns)] * segment.varies
            )
        return rows


@dataclass(frozen=True)
class Gan(Synthesizer):
    """The GAN with a cross-entropy loss. It takes a few seconds, and may miss part of a segment.

    `ranks` encodes values by rank, else by min-max scaling. `first_split` is a feature and a value to
    segment by before the automatic splits.
    """

    steps: int = 1000
    ranks: bool = True
    first_split: tuple[str, float] | None = None

    name = "gan"
    min_rows = MIN_GAN_ROWS
    game: ClassVar[str] = "Vanilla"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        schema = domain.schema
        columns = domain.free if self.repair else list(range(rows.shape[1]))
        nominal = np.isin(columns, domain.nominal)
        first = None
        if self.first_split and self.first_split[0] in schema.index:
            first = rows[:, schema.index[self.first_split[0]]] == self.first_split[1]
        values = rows[:, columns]
        parts = find_segments(values, np.flatnonzero(nominal).tolist(), first)
        segments = [self._encode(values[part], nominal) for part in parts]
        return SegmentProposer(segments, *self._train(segments, seed), columns, rows[0].copy())

    def _encode(self, values: np.ndarray, nominal: np.ndarray) -> _Segment:
        encoding = Ranks.fit(values, nominal) if self.ranks else Scaling.fit(values, log=False)
        unit = encoding.forward(values)
        return _Segment(encoding, unit, np.ptp(unit, axis=0) > 0)

    def _train(self, segments: list[_Segment], seed: int) -> "tuple[list[Network], np.ndarray]":
        """A generator and a label for each segment. A conditional game has one generator for them all."""
        from nidsmith.nets.adversarial import new_players, play_many
        from nidsmith.nets.compiling import Pool
        from nidsmith.nets.layers import new_network
        from nidsmith.synthesis.generators import games

        game, rng = getattr(games, self.game)(), np.random.default_rng(seed)
        labels = np.eye(len(segments), game.labels)
        width = -(-len(segments[0].varies) // WIDTH_STEP) * WIDTH_STEP
        tables = []
        for segment, label in zip(segments, labels, strict=True):
            table = np.zeros((len(segment.unit), 2 * width + game.labels))
            table[:, : len(segment.varies)] = segment.unit
            table[:, width : width + len(segment.varies)] = segment.varies
            table[:, 2 * width :] = label
            tables.append(table)
        if game.labels:
            tables = [np.vstack(tables)]
        players = [
            new_players(
                game,
                new_network(rng, [games.NOISE + game.labels, *game.generator_widths, width]),
                new_network(rng, [width + game.labels, *game.critic_widths, 1]),
                int(rng.integers(2**32)),
            )
            for _ in tables
        ]
        pools = [Pool.of(table, at_least=max(map(len, tables))) for table in tables]
        generators = [trained.generator for trained in play_many(game, players, pools, self.steps)]
        return generators * (len(segments) // len(generators)), labels


@dataclass(frozen=True)
class Wgan(Gan):
    """The Wasserstein GAN, whose critic has clipped weights (Arjovsky et al. 2017)."""

    name = "wgan"
    game = "Wasserstein"


@dataclass(frozen=True)
class WganGp(Gan):
    """The Wasserstein GAN with a gradient penalty (Gulrajani et al. 2017)."""

    name = "wgan-gp"
    game = "Penalised"


@dataclass(frozen=True)
class Cgan(Gan):
    """What Zhao, Fok and Thing call CTGAN: a conditional GAN with an MMD loss and a penalised critic."""

    steps: int = 1500

    name = "cgan"
    game = "ConditionalGame"
