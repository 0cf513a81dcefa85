"""From a kind's ranges to flows. Each episode starts at time 0, with hosts numbered from 1."""

import numpy as np

from nidsmith.features.connection import ANSWERED, REFUSED, TCP, UDP, UNANSWERED
from nidsmith.features.events import EVENT, ROLE_PORTS
from nidsmith.synthesis.episodes.kinds import Kind, Range
from nidsmith.synthesis.episodes.network import Network
from nidsmith.table.endpoints import PROTOCOLS

_SEGMENT = 1400
_HIGH_PORTS = 1024, 65536
# A connection that gets no answer asks again after these seconds, and a meter may log each as a flow.
_RETRY_SECONDS = 3.0, 10.0


class _Dice:
    """Draws for the episodes of one kind. Each comes back with a value for every flow."""

    def __init__(self, kind: Kind, rng: np.random.Generator) -> None:
        self.rng, self._episodes = rng, kind.episodes
        low, high = kind.flows
        self._lengths = np.exp(rng.uniform(np.log(low), np.log(high + 1), kind.episodes)).astype(int)
        self.episode = self.spread(np.arange(kind.episodes))
        self.first = self.spread(np.cumsum(self._lengths) - self._lengths)
        self.length = self.spread(self._lengths)
        self.place = np.arange(len(self.episode)) - self.first

    def spread(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self._lengths)

    def even(self, bounds: Range) -> np.ndarray:
        """A fifth of the draws lies at each bound, since "none" and "all" are common in real traffic."""
        share = self.rng.uniform(-1 / 3, 4 / 3, self._episodes).clip(0, 1)
        return self.spread(bounds[0] + share * (bounds[1] - bounds[0]))

    def wide(self, bounds: Range) -> np.ndarray:
        low, high = np.log(bounds)
        return self.spread(np.exp(self.rng.uniform(low, high, self._episodes)))

    def whole(self, bounds: Range) -> np.ndarray:
        return (self.wide((bounds[0], bounds[1] + 0.999)) + 1e-9).astype(int)

    def among(self, choices: np.ndarray | list) -> np.ndarray:
        return self.spread(self.rng.choice(choices, self._episodes))

    def episodes_with(self, chance: float) -> np.ndarray:
        return self.spread(self.rng.random(self._episodes) < chance)

    def flows_with(self, share: Range) -> np.ndarray:
        return self.rng.random(len(self.place)) < self.even(share)

    def noise(self, spread: Range) -> np.ndarray:
        return np.exp(self.even(spread) * self.rng.standard_normal(len(self.place)))

    def port(self, roles: tuple[str, ...]) -> np.ndarray:
        by_role = [
            self.among(ROLE_PORTS[role] if role in ROLE_PORTS else self.rng.integers(*_HIGH_PORTS, 64))
            for role in roles
        ]
        return np.choose(self.among(np.arange(len(roles))), by_role)


def make_flows(
    kind: Kind, network: Network, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flows of `kind.episodes` episodes, each one's episode, and whether it is only cover."""
    dice = _Dice(kind, rng)
    flows = np.zeros(len(dice.place), EVENT)
    tries = dice.whole(kind.tries)
    _address(flows, kind, dice, dice.place // tries)
    _fill(flows, kind, dice, network)
    _schedule(flows, kind, dice, tries)
    is_cover = dice.flows_with(kind.cover)
    _cover(flows, is_cover, dice, network)
    _count_packets(flows, kind, dice)
    return flows, dice.episode, is_cover


def _address(flows: np.ndarray, kind: Kind, dice: _Dice, target: np.ndarray) -> None:
    hosts, ports = dice.whole(kind.hosts), dice.whole(kind.ports)
    flows["source"] = 1 + target % dice.whole(kind.sources)
    flows["destination"] = 1 + target % hosts
    flows["protocol"] = dice.among([PROTOCOLS[name] for name in kind.protocols])
    # With more hosts than flows for each port, as among peers, every host has a port of its own.
    turn = np.where(hosts * 3 > dice.length, target, target // hosts) % ports
    port, common = dice.port(kind.roles), np.concatenate(list(ROLE_PORTS.values()))
    other = np.where(turn % 5 == 1, common[(port + turn) % len(common)], 1 + (port + 37 * turn) % 65535)
    has_ports = np.isin(flows["protocol"], (TCP, UDP))
    flows["port"] = np.where(turn > 0, other, port) * has_ports
    fresh = dice.rng.integers(32768, 61000, len(flows))
    flows["source_port"] = np.where(dice.episodes_with(kind.same_port), fresh[dice.first], fresh) * has_ports
    flows["one_way"] = kind.one_way
    flows["midstream"] = dice.episodes_with(kind.midstream) & (flows["protocol"] == TCP)


def _fill(flows: np.ndarray, kind: Kind, dice: _Dice, network: Network) -> None:
    is_tcp, failed = flows["protocol"] == TCP, dice.flows_with(kind.failed)
    refused = is_tcp & dice.episodes_with(0.5) & dice.flows_with((0.2, 1))
    flows["outcome"] = np.where(failed, np.where(refused, REFUSED, UNANSWERED), ANSWERED)
    model, borrows = (
        network.talks[dice.among(np.arange(len(network.talks)))],
        dice.episodes_with(kind.borrowed),
    )
    sent = np.where(borrows, model["sent_bytes"], dice.wide(kind.sent)) * dice.noise(kind.sent_noise)
    reply = np.where(borrows, model["reply_bytes"], dice.wide(kind.reply)) * dice.noise(kind.reply_noise)
    is_empty = is_tcp & (failed | dice.flows_with(kind.empty))
    flows["sent_bytes"] = np.ceil(sent) * ~is_empty
    flows["reply_bytes"] = np.ceil(reply) * ~(is_empty | failed | (is_tcp & dice.flows_with(kind.silent)))
    round_trip = dice.among(network.round_trips)
    talking = (round_trip * np.where(is_tcp, 3, 1) + dice.wide(kind.seconds)) * dice.noise((0.02, 0.6))
    waiting = np.where(refused, round_trip, dice.among([0, 0, 1, 3, 7, 30]) * dice.flows_with((0.3, 1)))
    flows["seconds"] = np.where(failed & (kind.packets is None), waiting, talking)


def _schedule(flows: np.ndarray, kind: Kind, dice: _Dice, tries: np.ndarray) -> None:
    """Bursts follow each other at the episode's gap. In half of the episodes, their sizes vary."""
    gap = dice.wide(kind.gap)
    within = np.minimum(dice.wide((0.00005, 0.05)), gap) * dice.rng.exponential(size=len(flows))
    burst = dice.whole(kind.burst)
    is_ragged = dice.episodes_with(0.5)
    opens = np.where(is_ragged, dice.rng.random(len(flows)) * burst < 1, dice.place % burst == 0)
    steps = np.where(opens, gap * dice.noise(kind.jitter), within)
    again = (dice.place % tries > 0) & (flows["outcome"] == UNANSWERED) & dice.episodes_with(0.6)
    steps = np.where(again, np.minimum(dice.wide(_RETRY_SECONDS) * dice.noise((0, 0.3)), gap), steps)
    flows["source_port"] = flows["source_port"][np.maximum.accumulate(np.arange(len(flows)) * ~again)]
    elapsed = np.cumsum(steps)
    flows["time"] = elapsed - elapsed[dice.first]


def _cover(flows: np.ndarray, is_cover: np.ndarray, dice: _Dice, network: Network) -> None:
    ordinary = dice.rng.choice(network.talks, is_cover.sum())
    for name in ("sent_bytes", "reply_bytes", "seconds", "outcome"):
        flows[name][is_cover] = ordinary[name]
    ends = flows["time"][dice.first + dice.length - 1]
    flows["time"][is_cover] = dice.rng.uniform(0, ends[is_cover])


def _count_packets(flows: np.ndarray, kind: Kind, dice: _Dice) -> None:
    is_tcp, answered = flows["protocol"] == TCP, flows["outcome"] == ANSWERED
    out, back = (np.ceil(flows[name] / _SEGMENT) for name in ("sent_bytes", "reply_bytes"))
    flows["sent_packets"] = np.where(answered, out + is_tcp * (3 + back // 2), dice.whole((1, 6)))
    flows["reply_packets"] = np.where(answered, back + is_tcp * (2 + out // 2), flows["outcome"] == REFUSED)
    if kind.packets:
        flows["sent_packets"] = np.ceil(dice.wide(kind.packets))
        flows["sent_bytes"] *= flows["sent_packets"]
