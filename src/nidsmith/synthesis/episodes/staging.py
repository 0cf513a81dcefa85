"""Playing episodes through the context, each among the flows of a real host, to get rows to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nidsmith.features.context import Context
from nidsmith.features.events import VIEW_FIELDS, are_probes
from nidsmith.features.memory import CHANNEL, EXCESSES, SERVICE, excesses
from nidsmith.synthesis.episodes.generator import make_flows
from nidsmith.synthesis.episodes.kinds import Kind
from nidsmith.synthesis.episodes.network import Network
from nidsmith.table.addresses import mixed

# Episodes are played one after another, so the tables need hold only a few.
_SLOTS = 1 << 14
# An attack on a familiar service shows only once it is this far above the usual.
_PLAIN_EXCESS, _LEAST_EXCESS = 5, 0.005
_HARMLESS_FLOWS = 6
_START = 1.6e9


@dataclass(frozen=True, eq=False)
class Episodes:
    """Rows of made-up flows, episode by episode, in the order in which a meter would log them.

    `kind` indexes `kinds`, and `place` counts an episode's own flows. Other rows are `ordinary`: its cover,
    and the real flows of its host. An own flow is `evident` once an attack could be told from chance.
    """

    kinds: tuple[Kind, ...]
    columns: dict[str, np.ndarray]
    kind: np.ndarray
    episode: np.ndarray
    place: np.ndarray
    ordinary: np.ndarray
    evident: np.ndarray

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, rows: np.ndarray) -> Episodes:
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()}, **arrays)

    def plus(self, other: Episodes) -> Episodes:
        offsets = {"kind": len(self.kinds), "episode": self.episode.max(initial=0) + 1}
        arrays = {
            name: np.append(
                value, getattr(other, name) + offsets[name] if name in offsets else getattr(other, name)
            )
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        columns = {name: np.append(column, other.columns[name]) for name, column in self.columns.items()}
        return Episodes((*self.kinds, *other.kinds), columns, **arrays)

    def rows(self, names: Sequence[str]) -> np.ndarray:
        """Rows by these features, with NaN for those that only a meter of their own has."""
        unknown = np.full(len(self), np.nan, np.float32)
        return np.array([self.columns.get(name, unknown) for name in names], np.float32).T

    @property
    def attacks(self) -> np.ndarray:
        return self.evident & (self.of_kinds("label") != "")

    def of_kinds(self, field: str) -> np.ndarray:
        """For each row, this field of its kind."""
        return np.array([getattr(kind, field) for kind in self.kinds])[self.kind]

    def thinned(self, per_episode: int, rng: np.random.Generator) -> Episodes:
        """About so many evident rows of each episode, more of them early in an attack, and a few others."""
        since = np.maximum(self.place - self.of_kinds("evidence"), 0)
        appeal = self.evident / np.where(self.of_kinds("label") == "", since + 60.0, since + 10.0)
        chance = per_episode * appeal / np.maximum(np.bincount(self.episode, appeal), 1e-9)[self.episode]
        # An attack's very first flows are what anybody might do.
        first = ~self.ordinary & (self.place < np.minimum(self.of_kinds("evidence") / 2, _HARMLESS_FLOWS))
        chance = np.where(self.ordinary, 0.05, np.where(first, 0.4, chance))
        return self.take(np.flatnonzero(rng.random(len(self)) < chance))


def stage(kinds: Sequence[Kind], network: Network, rng: np.random.Generator) -> Episodes:
    """Every episode has hosts of its own, so that none sees another's flows."""
    counts = np.array([kind.episodes for kind in kinds])
    made = [make_flows(kind, network, rng) for kind in kinds]
    company, company_episode = network.company(counts.sum(), rng)
    company["source"] = 1
    events = np.concatenate([*(flows for flows, _, _ in made), company])
    firsts = np.cumsum(counts) - counts
    episode = np.concatenate(
        [*(own + at for (_, own, _), at in zip(made, firsts, strict=True)), company_episode]
    )
    ordinary = np.concatenate([*(cover for _, _, cover in made), np.ones(len(company), bool)])
    salt = mixed(episode.astype(np.uint64) + np.uint64(1))
    events["source"], events["destination"] = (
        mixed(events["source"] + salt),
        mixed(events["destination"] ^ ~salt),
    )

    # Most meters log a flow when it closes.
    logged = events["time"] + events["seconds"] * (rng.random(counts.sum()) < 0.7)[episode]
    order = np.lexsort([logged, episode])
    events, episode, ordinary = events.take(order), episode[order], ordinary[order]
    events["time"] = (events["time"] + _START) // network.tick * network.tick
    columns = Context(_SLOTS).update(events)
    columns |= {feature: events[name].astype(np.float32) for feature, name in VIEW_FIELDS.items()}

    kind, starts = np.repeat(np.arange(len(kinds)), counts)[episode], np.searchsorted(episode, episode)
    before = np.cumsum(~ordinary) - ~ordinary
    staged = Episodes(tuple(kinds), columns, kind, episode, before - before[starts], ordinary, ~ordinary)
    # A real flow that failed may itself be part of an attack.
    return _with_memory(staged, rng).take(np.flatnonzero(~(ordinary & are_probes(events))))


def _with_memory(staged: Episodes, rng: np.random.Generator) -> Episodes:
    """With what a model would remember of each episode's destination, and so with which rows are evident."""
    columns, episode, own = staged.columns, staged.episode, ~staged.ordinary
    levels = np.concatenate([rng.choice(kind.familiarity, kind.episodes) for kind in staged.kinds])
    above = np.concatenate([_excesses_of(kind, rng) for kind in staged.kinds])
    starts = np.searchsorted(episode, np.arange(len(levels)))
    peaks = np.column_stack([np.maximum.reduceat(columns[name] * own, starts) for name in EXCESSES.values()])
    usual = peaks / above * (levels[:, None] >= [CHANNEL, SERVICE, SERVICE])
    remembered = excesses(columns, usual.astype(np.float32)[episode])
    telling = np.choose(np.array([*map(_telling, staged.kinds)])[staged.kind], list(remembered.values()))
    stands_out = (telling >= _PLAIN_EXCESS) | (levels[episode] < SERVICE) | (staged.of_kinds("label") == "")
    evident = own & stands_out & (staged.place >= staged.of_kinds("evidence"))
    remembered["familiarity"] = levels[episode].astype(np.float32)
    return replace(staged, columns=columns | remembered, evident=evident)


def _telling(kind: Kind) -> int:
    """Which of `EXCESSES` shows this attack on a familiar service."""
    name = "sent" if kind.head == "upload" else "service" if kind.sources[1] > 1 else "channel"
    return list(EXCESSES).index(f"{name}_excess")


def _excesses_of(kind: Kind, rng: np.random.Generator) -> np.ndarray:
    """An attack need stand out in one way only: a single source may be lost in a busy server's load."""
    low, high = np.log(kind.excess)
    drawn = rng.uniform(np.log(_LEAST_EXCESS), high, (kind.episodes, len(EXCESSES)))
    told = [_telling(kind)] if kind.label else list(range(len(EXCESSES)))
    drawn[:, told] = rng.uniform(low, high, (kind.episodes, len(told)))
    return np.exp(drawn)
