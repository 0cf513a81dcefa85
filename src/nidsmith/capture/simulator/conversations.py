"""The packets of many simulated conversations of one kind, drawn at once."""

from dataclasses import dataclass
from ipaddress import IPv4Network

import numpy as np

from nidsmith.capture.decode import ICMP, TCP
from nidsmith.capture.simulator.pcap_writer import SIMULATED
from nidsmith.capture.tally import ACK, FIN, PSH, RST, SYN

SEGMENT_BYTES = 1400
ECHO_REQUEST = 8 << 8
# The window and the header length of a host's TCP stack, which its address picks.
STACKS = np.array([(64240, 32), (29200, 32), (65535, 20), (8192, 20), (64240, 20)])

# A log-normal quantity: its median, and the standard deviation of its logarithm.
Spread = tuple[float, float]


@dataclass(frozen=True)
class TrafficProfile:
    """A kind of conversation: exchanges of a request and a reply, each after a pause in seconds.

    `share` is the number of them for each benign conversation, and `clients` and `servers` are networks.
    `refused` and `unanswered` are the shares that never connect; `reset` is the share that end with RST.
    """

    share: float
    clients: str
    servers: str
    ports: tuple[int, ...]
    label: str = ""
    exchanges: Spread = (1, 0)
    request_bytes: Spread = (0, 0)
    reply_bytes: Spread = (0, 0)
    pause: Spread = (0.001, 1)
    round_trip: Spread = (0.02, 0.9)
    protocol: int = TCP
    refused: float = 0.0
    unanswered: float = 0.0
    reset: float = 0.1


def converse(profile: TrafficProfile, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One conversation for each start time in microseconds. The packets are in no order."""
    count = len(starts)
    clients, servers = _hosts(profile.clients, count, rng), _hosts(profile.servers, count, rng)
    flow, from_server, flags, payload, pause = _script(profile, count, rng)
    is_first = np.diff(flow, prepend=-1) != 0
    # The sensor is near the clients, so only the server's answers wait for a round trip.
    answers = from_server & ~np.roll(from_server, 1)
    gap = pause + _draw((0.0001, 0.8), len(flow), rng)
    gap += answers * _draw(profile.round_trip, count, rng)[flow] * _draw((1, 0.15), len(flow), rng)
    elapsed = (gap * 1e6).astype(np.int64).cumsum()
    packets = np.zeros(len(flow), SIMULATED)
    packets["time"] = (starts - elapsed[is_first])[flow] + elapsed
    ports = np.array([rng.integers(32768, 61000, count), rng.choice(profile.ports, count)])
    if profile.protocol == ICMP:
        ports[0] = ECHO_REQUEST
    hosts, sender = np.array([clients, servers]), from_server.astype(np.int64)
    packets["src"], packets["dst"] = hosts[sender, flow], hosts[1 - sender, flow]
    packets["src_port"], packets["dst_port"] = ports[sender, flow], ports[1 - sender, flow]
    packets["protocol"], packets["payload"], packets["header"] = profile.protocol, payload, 8
    if profile.protocol == TCP:
        window, header = STACKS[packets["src"] % len(STACKS), 0], STACKS[clients % len(STACKS), 1][flow]
        packets["flags"] = flags
        packets["header"] = np.select([flags & SYN != 0, flags & RST != 0], [header + 8, 20], header)
        packets["window"] = np.select([flags & SYN != 0, flags & RST != 0], [window, 0], window >> 7)
    return packets


def _hosts(network: str, count: int, rng: np.random.Generator) -> np.ndarray:
    block = IPv4Network(network)
    return int(block.network_address) + rng.integers(1, block.num_addresses - 1, count)


def _draw(spread: Spread, count: int, rng: np.random.Generator) -> np.ndarray:
    return spread[0] * np.exp(spread[1] * np.clip(rng.standard_normal(count), -2.5, 2.5))


def _script(profile: TrafficProfile, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """For each packet, in order: its conversation, whether the server sends it, flags, payload and pause."""
    lines: list[list[np.ndarray]] = []

    def say(flows: np.ndarray, turn: object, server: object, flags: object, *rest: object) -> None:
        lines.append(list(np.broadcast_arrays(flows, turn, server, flags, *(rest or (0, 0.0)))))  # type: ignore[arg-type]

    everyone, fate = np.arange(count), rng.random(count)
    connected = everyone[fate >= profile.refused + profile.unanswered]
    if profile.protocol == TCP:
        say(everyone, -1, False, SYN)
        say(everyone[fate < profile.refused], -1, True, RST | ACK)
        retrying = everyone[(fate >= profile.refused) & (fate < profile.refused + profile.unanswered / 2)]
        say(retrying, -1, False, SYN, 0, _draw((1, 0.02), len(retrying), rng))
        say(connected, -1, True, SYN | ACK)
        say(connected, -1, False, ACK)
    asking = np.repeat(
        connected, np.rint(_draw(profile.exchanges, count, rng)[connected]).astype(int).clip(1)
    )
    turns = np.arange(len(asking))
    for server, spread in ((False, profile.request_bytes), (True, profile.reply_bytes)):
        sizes = (_draw(spread, count, rng)[asking] * _draw((1, spread[1] / 2), len(asking), rng)).astype(int)
        segments = -(-sizes // SEGMENT_BYTES)
        # Every third packet of a TCP message is the other side's acknowledgement.
        period = 3 if profile.protocol == TCP else 1 << 30
        lengths = segments + segments // (period - 1)
        turn = np.repeat(turns, lengths)
        index = np.arange(len(turn)) - np.repeat(lengths.cumsum() - lengths, lengths)
        is_ack = index % period == period - 1
        left = sizes[turn] - (index - index // period) * SEGMENT_BYTES
        flags = np.where(~is_ack & (left <= SEGMENT_BYTES), PSH | ACK, ACK)
        pauses = _draw(profile.pause, count, rng)[asking] * _draw((1, profile.pause[1] / 2), len(asking), rng)
        pause = np.where((index == 0) & (not server), pauses[turn], 0.0)
        say(
            asking[turn],
            turn,
            is_ack != server,
            flags,
            np.where(is_ack, 0, left.clip(0, SEGMENT_BYTES)),
            pause,
        )
        if profile.protocol == TCP and server:
            say(asking, turns, sizes == 0, ACK)
    if profile.protocol == TCP:
        resets = rng.random(len(connected)) < profile.reset
        say(connected[resets], len(asking), False, RST | ACK)
        for server, closing in ((False, FIN | ACK), (True, FIN | ACK), (False, ACK)):
            say(connected[~resets], len(asking), server, closing)
    flow, turn, *columns = (np.concatenate(column) for column in zip(*lines, strict=True))
    order = np.lexsort((turn, flow))
    return [column[order] for column in (flow, *columns)]
