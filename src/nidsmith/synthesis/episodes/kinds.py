"""The kinds of episode, as attacks.toml and look_alikes.toml describe them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nidsmith.records import read_settings

# Each episode draws one value between the two. Shares and noise are drawn evenly, all else by its logarithm.
Range = tuple[float, float]
ONE, NONE = (1.0, 1.0), (0.0, 0.0)


@dataclass(frozen=True)
class Kind:
    """One way in which hosts behave. Without a `label` it is harmless. An episode draws from each list."""

    name: str
    label: str = ""
    head: str = ""
    episodes: int = 40
    # So many flows pass before an attack can be told from chance. They are not learnt from.
    evidence: int = 0
    flows: Range = (20, 150)
    # Seconds between bursts, the spread of their logarithm, and the flows that start together in one.
    gap: Range = ONE
    jitter: Range = (0, 1)
    burst: Range = ONE
    # How many distinct ones take turns, and how often each target is tried.
    sources: Range = ONE
    hosts: Range = ONE
    ports: Range = ONE
    tries: Range = ONE
    roles: tuple[str, ...] = ("web", "other")
    protocols: tuple[str, ...] = ("tcp",)
    # Shares of flows: refused or unanswered; answered but without payload; without payload in the reply.
    failed: Range = NONE
    empty: Range = NONE
    silent: Range = NONE
    # The share of flows that are ordinary ones, mixed in at random times.
    cover: Range = NONE
    # Payload bytes, and the spread of their logarithm within an episode.
    sent: Range = (30, 5000)
    reply: Range = (30, 10_000)
    sent_noise: Range = (0, 0.05)
    reply_noise: Range = (0, 0.05)
    # The share of episodes that take their sizes from one of the network's own flows instead.
    borrowed: float = 0.0
    # How long an answered flow lasts, on top of the network's round trips. With `packets`, any flow.
    seconds: Range = (0.002, 3)
    packets: Range | None = None
    # Shares of episodes: that keep one source port; whose flows are pieces of connections that began earlier.
    same_port: float = 0.0
    midstream: float = 0.0
    one_way: bool = False
    # As in features.memory, with how far the episode's peak is above what is usual for a familiar service.
    familiarity: tuple[int, ...] = (0, 0, 0, 1)
    excess: Range = (0.03, 3)


@cache
def known_kinds() -> tuple[Kind, ...]:
    """A kind may be `like` an earlier one, but for what it states itself."""
    described: dict[str, dict] = {}
    for file in ("attacks.toml", "look_alikes.toml"):
        for name, own in read_settings(Path(__file__).with_name(file)).items():
            like = described[own.pop("like")] if "like" in own else {}
            described[name] = like | {key: tuple(v) if isinstance(v, list) else v for key, v in own.items()}
    return tuple(Kind(name, **properties) for name, properties in described.items())


def kind_named(name: str) -> Kind:
    return next(kind for kind in known_kinds() if kind.name == name)


@cache
def head_features() -> dict[str, dict[str, int]]:
    """For each head, its features, with 1 where its score rises with one, -1 where it falls, and else 0."""
    trends = {"free": 0, "rising": 1, "falling": -1}
    return {
        head: {name: trends[trend] for trend, names in lists.items() for name in names}
        for head, lists in read_settings(Path(__file__).with_name("heads.toml")).items()
    }
