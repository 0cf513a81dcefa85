"""The pass that gives each flow its context, from running sums in hashed tables of a fixed size.

Every sum is kept for three windows, and fades by the factor e in each one's length. Each entry has a clock of
its own, so that no flow's time, however wrong, affects hosts that it does not name.
"""

import math

import numpy as np

from nidsmith.capture.compiled import Struct, kernel, step

WINDOWS = {"10s": 10.0, "10m": 600.0, "1d": 86_400.0}
SHORT, MEDIUM, LONG = range(3)
_SHORT_SECONDS, _MEDIUM_SECONDS, _LONG_SECONDS = WINDOWS.values()
WAYS = 4
RING = 16
TABLES = ("channel", "pair", "port", "source", "service")
_CHANNEL, _PAIR, _PORT, _SOURCE, _SERVICE = range(5)
# Flows come in closing order, so some are late. This many in a row, this late, mean that time has gone back.
_LATE_FLOWS, _LATE_SECONDS = 8, 60.0
# Sizes are kept as 1000 ln(bytes + 20). Two count as the same within about 5%.
_SAME_SIZE = 50
# Too few flows for a spread count as the most uneven.
_MIN_GAP, _MAX_SPREAD = 1e-4, 100.0

# What each table sums. "Distinct" counts a channel once, for as long as the window remembers it.
_FLOWS, _PROBES, _ANSWERED, _SECONDS = range(4)  # channel
_DISTINCT, _DISTINCT_PROBED, _SENT, _REPLIED, _LOST_PACKETS = range(5)  # pair; port and source have two
_SOURCES, _SAME = 2, 3  # service, after flows and probes


def _entry(sums: int, *more: tuple) -> np.dtype:
    return np.dtype([("last", "f8"), ("late", "i4"), ("sums", "f4", (sums, 3)), *more], align=True)


ENTRIES = {
    "channel": _entry(
        4,
        ("seen", "u4"),
        ("probes", "u1", (RING,)),
        ("sent", "i2", (RING,)),
        ("replied", "i2", (RING,)),
        ("ports", "u2", (RING,)),
        # In order of time, in seconds from `last`. The other rings are in order of arrival.
        ("starts", "f4", (RING,)),
    ),
    "pair": _entry(5),
    "port": _entry(2),
    "source": _entry(2),
    "service": _entry(4, ("sent", "i2")),
}
# In the order in which `advance` writes them.
NAMES = (
    *(f"source_probed_targets_{window}" for window in WINDOWS),
    "source_probed_share_10m",
    *(f"pair_probed_ports_{window}" for window in WINDOWS),
    "pair_probed_share_10m",
    *(f"port_probed_hosts_{window}" for window in WINDOWS),
    "port_probed_share_10m",
    "port_probed_share_1d",
    "port_hosts_10m",
    "pair_unanswered_packets_10s",
    "pair_sent_bytes_10m",
    "pair_sent_bytes_1d",
    "pair_sent_share_1d",
    *(f"channel_flows_{window}" for window in WINDOWS),
    "channel_answered_1d",
    "channel_open_10m",
    "service_flows_10s",
    "service_flows_10m",
    "service_sources_10m",
    "service_sources_1d",
    "service_probe_share_10s",
    "service_same_size_share_10s",
    "channel_probe_share",
    "channel_same_sent_share",
    "channel_same_reply_share",
    "channel_same_port_share",
    "channel_gap_mean",
    "channel_gap_median",
    "channel_gap_spread",
)
_FIRST_OF_RING = NAMES.index("channel_probe_share")


@step
def _joined(first: np.uint64, second: np.uint64) -> np.uint64:
    key = (first * np.uint64(0x9E3779B97F4A7C15)) ^ second
    key = (key ^ key >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return key ^ key >> np.uint64(29)


@step
def _find(index: np.ndarray, table: int, key: np.uint64, now: int, is_known: bool) -> tuple[int, bool]:
    """The key's slot, and whether it is new there. A flow without addresses or time gets the spare slot.

    A slot is held for longer with each flow, so a flood of single flows does not push out a slow attack.
    """
    slots = index.shape[1] - 1
    if not is_known:
        return slots, True
    first = np.int64(key >> np.uint64(1)) & (slots - WAYS)
    tag, oldest = np.int64(key) | 1, first
    for slot in range(first, first + WAYS):
        if index[table, slot, 0] == tag:
            index[table, slot, 1] = min(max(index[table, slot, 1], now) + slots, now + RING * slots)
            return slot, False
        if index[table, slot, 1] < index[table, oldest, 1]:
            oldest = slot
    index[table, oldest, 0], index[table, oldest, 1] = tag, now
    return oldest, True


@step
def _fading(seconds: float, window: float) -> np.float32:
    x = np.float32(seconds / window)
    return np.float32(0) if x > 20 else np.float32(1) - x if x < 1e-3 else np.exp(-x)


@step
def _set_clock(entry: Struct, is_new: bool, time: float, fade: np.ndarray) -> bool:
    """Fill `fade` with how much of each window lies between the entry and this flow. True if it is late."""
    if is_new:
        entry.last, entry.late = time, 0
        fade[SHORT] = fade[MEDIUM] = fade[LONG] = 0
        return False
    ahead = time - entry.last
    fade[SHORT] = _fading(abs(ahead), _SHORT_SECONDS)
    fade[MEDIUM] = _fading(abs(ahead), _MEDIUM_SECONDS)
    fade[LONG] = _fading(abs(ahead), _LONG_SECONDS)
    entry.late = entry.late + 1 if ahead < -_LATE_SECONDS else 0
    if ahead < 0 and entry.late < _LATE_FLOWS and ahead > -_LONG_SECONDS:
        return True
    entry.last, entry.late = time, 0
    return False


@step
def _add(
    entry: Struct, which: int, window: int, amount: float, fade: np.ndarray, is_late: bool
) -> np.float32:
    """The sum as of this flow. A late flow adds to the stored sum what would be left of it by now."""
    before, added = entry.sums[which, window], np.float32(amount)
    # Left to fade on, a sum would become so small that arithmetic on it is slow.
    before = before if before > 1e-6 else np.float32(0)
    total = before * fade[window] + added
    entry.sums[which, window] = before + added * fade[window] if is_late else total
    return total


@step
def _share(part: float, whole: float) -> float:
    return min(part / max(whole, 1.0), 1.0)


@step
def _size(count: float) -> int:
    return min(int(1000 * math.log(np.float32(count + 20))), 32_000)


@step
def _are_alike(size: int, other: int) -> np.bool_:
    return np.uint16(size - other + _SAME_SIZE) <= np.uint16(2 * _SAME_SIZE)


@step
def _compare(channel: Struct, flow: Struct, is_probe: bool, sent: int, out: np.ndarray, row: int) -> None:
    """Put the flow in the channel's ring, and say how many of the others there are like it."""
    replied, others = _size(flow.reply_bytes), min(int(channel.seen), RING)
    probes = same_sent = same_reply = same_port = np.int16(0)
    port = np.uint16(flow.source_port)
    # Over the whole ring and in 16 bits, which compiles to a few vector instructions.
    for k in range(RING):
        is_filled = k < others
        is_talk = is_filled & (channel.probes[k] == 0)
        probes = np.int16(probes + (is_filled & ~is_talk))
        same_sent = np.int16(same_sent + (is_talk & _are_alike(channel.sent[k], sent)))
        same_reply = np.int16(same_reply + (is_talk & _are_alike(channel.replied[k], replied)))
        same_port = np.int16(same_port + (is_filled & (channel.ports[k] == port)))
    out[_FIRST_OF_RING, row] = (probes + is_probe) / (others + 1)
    # All probes have the same size, which says nothing.
    comparable = np.inf if is_probe else max(others - int(probes), 1)
    out[_FIRST_OF_RING + 1, row] = same_sent / comparable
    out[_FIRST_OF_RING + 2, row] = same_reply / comparable
    out[_FIRST_OF_RING + 3, row] = same_port / max(others, 1)
    place = channel.seen % RING
    channel.probes[place], channel.ports[place] = is_probe, flow.source_port
    channel.sent[place], channel.replied[place] = sent, replied
    channel.seen = channel.seen + 1 if channel.seen < 2 * RING - 1 else RING


@step
def _time_gaps(
    channel: Struct,
    start: float,
    moved: float,
    scratch: np.ndarray,
    bits: np.ndarray,
    out: np.ndarray,
    row: int,
) -> None:
    """Put the start among the channel's latest, and describe the gaps between them."""
    count = min(int(channel.seen), RING)
    # A full ring loses its earliest start or, if time has gone back, its latest.
    dropped = 1 if count == RING and moved >= 0 else 0
    gaps = min(count, RING - 1)
    for k in range(gaps):
        channel.starts[k] = channel.starts[k + dropped] - np.float32(moved)
    place = gaps
    while place and channel.starts[place - 1] > start:
        channel.starts[place] = channel.starts[place - 1]
        place -= 1
    channel.starts[place] = start
    mean, median, spread = _LONG_SECONDS, _LONG_SECONDS, _MAX_SPREAD
    if gaps:
        for k in range(RING):
            scratch[k] = channel.starts[k + 1] - channel.starts[k] if k < gaps else np.inf
        # Positive floats sort as their bits do. With its place in the lowest, no two gaps tie.
        for k in range(RING):
            bits[k] = np.float32(scratch[k]).view(np.int32) & -RING | k
            bits[RING + k] = 0
        # Ranking by counting has no branch to mispredict.
        for other in range(gaps):
            lower = bits[other]
            for k in range(RING):
                bits[RING + k] += lower < bits[k]
        for k in range(gaps):
            scratch[RING + bits[RING + k]] = scratch[k]
        mean, median = (channel.starts[gaps] - channel.starts[0]) / gaps, scratch[RING + gaps // 2]
        if gaps >= 3:
            quartiles = scratch[RING + gaps - 1 - gaps // 4] - scratch[RING + gaps // 4]
            spread = min(abs(quartiles) / max(median, _MIN_GAP), _MAX_SPREAD)
    out[_FIRST_OF_RING + 4, row] = mean
    out[_FIRST_OF_RING + 5, row] = median
    out[_FIRST_OF_RING + 6, row] = spread


@kernel
def advance(
    events: np.ndarray,
    probes: np.ndarray,
    arrived: int,
    index: np.ndarray,
    channels: np.ndarray,
    pairs: np.ndarray,
    ports: np.ndarray,
    sources: np.ndarray,
    services: np.ndarray,
    scratch: np.ndarray,
    bits: np.ndarray,
    out: np.ndarray,
) -> None:
    """Take in events that follow `arrived` others, and write the `NAMES` of each to a column of `out`."""
    fade, fresh, fresh_probe, gaps = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(events)):
        flow, is_probe, now = events[row], probes[row], arrived + row + 1
        is_known = flow.source != 0 and flow.destination != 0 and not math.isnan(flow.time)
        time = flow.time if is_known else 0.0
        port_key = np.uint64(flow.protocol << 16 | flow.port)
        service_key = _joined(flow.destination, port_key)
        # All five at once, so that the processor waits for their memory together.
        at_channel, new_channel = _find(index, _CHANNEL, _joined(flow.source, service_key), now, is_known)
        at_pair, new_pair = _find(index, _PAIR, _joined(flow.source, flow.destination), now, is_known)
        at_port, new_port = _find(index, _PORT, _joined(flow.source, port_key), now, is_known)
        at_source, new_source = _find(index, _SOURCE, _joined(flow.source, flow.source), now, is_known)
        at_service, new_service = _find(index, _SERVICE, service_key, now, is_known)
        sent = _size(flow.sent_bytes)

        channel = channels[at_channel]
        before = time if new_channel else channel.last
        channel.seen = 0 if new_channel else channel.seen
        is_late = _set_clock(channel, new_channel, time, fade)
        for w in range(3):
            flows = out[18 + w, row] = _add(channel, _FLOWS, w, 1, fade, is_late)
            fresh[w] = max(2 - flows, 0)
            fresh_probe[w] = max(2 - _add(channel, _PROBES, w, is_probe, fade, is_late), 0) * is_probe
        out[21, row] = _add(channel, _ANSWERED, LONG, flow.reply_bytes > 0, fade, is_late)
        held = min(flow.seconds / _MEDIUM_SECONDS, 1)
        out[22, row] = _add(channel, _SECONDS, MEDIUM, held, fade, is_late)
        _time_gaps(channel, time - channel.last, channel.last - before, gaps, bits, out, row)
        _compare(channel, flow, is_probe, sent, out, row)

        source = sources[at_source]
        is_late = _set_clock(source, new_source, time, fade)
        for w in range(3):
            out[w, row] = _add(source, _DISTINCT_PROBED, w, fresh_probe[w], fade, is_late)
        out[3, row] = _share(out[1, row], _add(source, _DISTINCT, MEDIUM, fresh[MEDIUM], fade, is_late))

        pair = pairs[at_pair]
        is_late = _set_clock(pair, new_pair, time, fade)
        for w in range(3):
            out[4 + w, row] = _add(pair, _DISTINCT_PROBED, w, fresh_probe[w], fade, is_late)
        out[7, row] = _share(out[5, row], _add(pair, _DISTINCT, MEDIUM, fresh[MEDIUM], fade, is_late))
        lost = flow.sent_packets * is_probe * (flow.reply_bytes == 0) / max(flow.seconds / _SHORT_SECONDS, 1)
        out[14, row] = _add(pair, _LOST_PACKETS, SHORT, lost, fade, is_late)
        out[15, row] = _add(pair, _SENT, MEDIUM, flow.sent_bytes, fade, is_late)
        total = out[16, row] = _add(pair, _SENT, LONG, flow.sent_bytes, fade, is_late)
        out[17, row] = _share(total, total + _add(pair, _REPLIED, LONG, flow.reply_bytes, fade, is_late))

        port = ports[at_port]
        is_late = _set_clock(port, new_port, time, fade)
        for w in range(3):
            out[8 + w, row] = _add(port, _DISTINCT_PROBED, w, fresh_probe[w], fade, is_late)
        out[13, row] = _add(port, _DISTINCT, MEDIUM, fresh[MEDIUM], fade, is_late)
        out[11, row] = _share(out[9, row], out[13, row])
        out[12, row] = _share(out[10, row], _add(port, _DISTINCT, LONG, fresh[LONG], fade, is_late))

        service = services[at_service]
        is_same = not new_service and _are_alike(service.sent, sent)
        service.sent = sent
        is_late = _set_clock(service, new_service, time, fade)
        out[23, row] = _add(service, _FLOWS, SHORT, 1, fade, is_late)
        out[24, row] = _add(service, _FLOWS, MEDIUM, 1, fade, is_late)
        out[25, row] = _add(service, _SOURCES, MEDIUM, fresh[MEDIUM], fade, is_late)
        out[26, row] = _add(service, _SOURCES, LONG, fresh[LONG], fade, is_late)
        out[27, row] = _share(_add(service, _PROBES, SHORT, is_probe, fade, is_late), out[23, row])
        out[28, row] = _share(_add(service, _SAME, SHORT, is_same, fade, is_late), out[23, row])
