"""The declared shift: one function for each way in which networks differ. What a tool fixes is kept."""

from dataclasses import replace

import numpy as np

from nidsmith.synthesis.shifts.conversations import FULL_SEGMENT, Conversations

# Spreads of the natural logarithm of a factor. At 1.5, one draw in twenty is over 20 times off.
_PACE, _PAGE, _TIMER, _WORDING, _ACKS = 2.0, 1.5, 0.3, 0.25, 0.2
# A longer gap is set by a timer: the tool's own, or that of a server which holds the connection open.
_TIMER_SECONDS, _TOOL_TIMERS = 4.0, 0.5
_WEB_PORTS = (80, 443, 8000, 8080, 8443)
_FIRST_EPHEMERAL, _LAST_PORT = 32768, 65535
_LOSSY, _FILTERED, _SATURATED = 0.05, 0.3, 0.05
# A tool aims at its service's usual port. Benign traffic has many services on ports that the lab lacks.
_MOVED_SERVICES, _OTHER_SERVICES = 0.03, 0.2
_MOST_OFFLOADED_SEGMENTS = 10
_HANDSHAKE_AND_CLOSE = 3
# The share of draws that copy the user's network, where it has this many flows to copy from.
_LOCAL, _ENOUGH_FLOWS = 0.5, 10


def declared_shift(
    talks: Conversations, lab: Conversations, network: Conversations | None, random: np.random.Generator
) -> Conversations:
    """`lab` and `network` are the benign flows of the two networks."""
    draw = _Draws(random, len(talks))
    talks = _pace(talks, _round_trip(network) / _round_trip(lab) if network else 1.0, draw)
    talks = _replies(_requests(talks, draw), network, draw)
    for cause in (_acknowledgements, _loss, _link_speed, _ports):
        talks = cause(talks, draw)
    return talks


class _Draws:
    """One random value for each row."""

    def __init__(self, random: np.random.Generator, rows: int) -> None:
        self.random, self.rows = random, rows

    def factor(self, spread: float) -> np.ndarray:
        return self.random.lognormal(0, spread, self.rows)

    def chance(self, share: float) -> np.ndarray:
        return self.random.random(self.rows) < share

    def between(self, low: float, high: float) -> np.ndarray:
        return self.random.uniform(low, high, self.rows)

    def whole(self, low: int, high: int) -> np.ndarray:
        return self.random.integers(low, high, self.rows, endpoint=True)


def _round_trip(benign: Conversations) -> float:
    """The usual time of an exchange that no timer held up."""
    quick = (benign.reply_packets > 0) & (benign.seconds > 0) & (benign.wait < _TIMER_SECONDS)
    return float(np.median(benign.wait[quick])) if quick.sum() >= _ENOUGH_FLOWS else np.nan


def _pace(talks: Conversations, slower: float, draw: _Draws) -> Conversations:
    """Round-trip time and the server's speed."""
    timed = talks.wait > _TIMER_SECONDS
    kept = timed & draw.chance(_TOOL_TIMERS)
    busy = np.maximum(talks.seconds - talks.wait, 1e-3)
    talks = talks.changed(
        timed & ~kept & (busy < _TIMER_SECONDS), seconds=busy, wait=busy * draw.between(0.3, 1)
    )
    local = np.where(draw.chance(_LOCAL), np.nan_to_num(slower, nan=1.0), 1.0)
    factor = np.where(kept, draw.factor(_TIMER), local * draw.factor(_PACE))
    return replace(talks, seconds=talks.seconds * factor, wait=talks.wait * factor)


def _requests(talks: Conversations, draw: _Draws) -> Conversations:
    """A request keeps its shape, but holds other host names, paths and versions."""
    factor = draw.factor(_WORDING)
    return replace(
        talks,
        sent_bytes=np.ceil(talks.sent_bytes * factor),
        longest_sent=np.ceil(talks.longest_sent * factor),
    )


def _replies(talks: Conversations, network: Conversations | None, draw: _Draws) -> Conversations:
    """A web server's page may have any size, and other servers word their answers a little differently."""
    factor = np.where(np.isin(talks.port, _WEB_PORTS), draw.factor(_PAGE), draw.factor(_WORDING))
    for port in _WEB_PORTS if network else ():
        assert network is not None
        pages = network.reply_bytes[(network.port == port) & (network.reply_bytes > 0)]
        if len(pages) >= _ENOUGH_FLOWS:
            local = draw.random.choice(pages, draw.rows) * draw.factor(_WORDING)
            copied = (talks.port == port) & draw.chance(_LOCAL)
            factor = np.where(copied, local / np.maximum(talks.reply_bytes, 1), factor)
    return _segments(talks, np.ceil(talks.reply_bytes * factor), np.ceil(talks.longest_reply * factor), draw)


def _segments(talks: Conversations, total: np.ndarray, longest: np.ndarray, draw: _Draws) -> Conversations:
    """Cut the new reply into segments. With offloading, a meter sees several of them as one packet."""
    size = FULL_SEGMENT * np.where(draw.chance(0.5), 1, draw.whole(1, _MOST_OFFLOADED_SEGMENTS))
    is_cut = talks.tcp & (np.maximum(talks.longest_reply, longest) >= 0.95 * FULL_SEGMENT)
    # Many requests have many replies, each as long as the longest at most.
    is_one_reply = talks.sent_bytes < 2 * np.maximum(talks.longest_sent, 1)
    message = np.where(is_one_reply, total, longest)
    longest = np.where(is_cut, np.minimum(message, size), longest)
    before = np.ceil(talks.reply_bytes / np.maximum(talks.longest_reply, 1))
    more = np.where(is_cut, np.ceil(total / np.maximum(longest, 1)) - before, 0)
    return replace(
        talks,
        reply_bytes=total,
        longest_reply=longest,
        reply_packets=_with_more(talks.reply_packets, more),
        sent_packets=_with_more(talks.sent_packets, more * draw.between(0.3, 1)),
    )


def _acknowledgements(talks: Conversations, draw: _Draws) -> Conversations:
    """TCP stacks differ in how often they acknowledge, and in how they close."""

    def varied(packets: np.ndarray) -> np.ndarray:
        closing = np.where(packets >= _HANDSHAKE_AND_CLOSE, draw.whole(-2, 1), 0)
        return _with_more(packets, packets * (draw.factor(_ACKS) - 1) + closing)

    return talks.changed(
        talks.tcp, sent_packets=varied(talks.sent_packets), reply_packets=varied(talks.reply_packets)
    )


def _loss(talks: Conversations, draw: _Draws) -> Conversations:
    """A lost packet is sent again after a pause, and a firewall leaves a probe unanswered."""
    pause = draw.between(0.2, 1)
    talks = talks.changed(
        talks.tcp & (talks.sent_packets >= _HANDSHAKE_AND_CLOSE) & draw.chance(_LOSSY),
        sent_packets=talks.sent_packets + 1,
        seconds=talks.seconds + pause,
        wait=np.maximum(talks.wait, pause),
    )
    dropped = talks.is_probe & draw.chance(_FILTERED)
    return talks.changed(dropped, sent_packets=1, reply_packets=0, seconds=0, wait=0)


def _link_speed(talks: Conversations, draw: _Draws) -> Conversations:
    """Only its link holds a flood back. On a fast one it sends on and on, and the server falls silent."""
    repeats = np.rint(10 ** draw.between(2.5, 5))
    return talks.changed(
        talks.flood & draw.chance(_SATURATED),
        sent_packets=talks.sent_packets * repeats,
        sent_bytes=talks.sent_bytes * repeats,
        seconds=np.maximum(talks.seconds, draw.between(1, 120)),
    )


def _ports(talks: Conversations, draw: _Draws) -> Conversations:
    """An ephemeral port means nothing, and now and then a service listens on a port that is not its own."""
    talks = talks.changed(talks.port >= _FIRST_EPHEMERAL, port=draw.whole(_FIRST_EPHEMERAL, _LAST_PORT))
    elsewhere = np.rint(np.exp(draw.between(np.log(20), np.log(_LAST_PORT))))
    moved = np.where(talks.benign, draw.chance(_OTHER_SERVICES), talks.tcp & draw.chance(_MOVED_SERVICES))
    return talks.changed(moved & (talks.port > 0), port=elsewhere)


def _with_more(packets: np.ndarray, more: np.ndarray) -> np.ndarray:
    return np.maximum(np.rint(packets + more), np.minimum(packets, _HANDSHAKE_AND_CLOSE))
