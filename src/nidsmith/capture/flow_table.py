"""The bounded table of open flows: which flow a packet joins, and when a flow ends.

Every flow waits in one of four queues, oldest first, so that closing the due flows never needs a
search. Time is the capture's own, so the result does not depend on how fast packets are read.
"""

import secrets
from collections.abc import Iterator

import numpy as np

from nidsmith.capture.compiled import Struct, kernel, step
from nidsmith.capture.decode import TCP, UDP
from nidsmith.capture.profiles import Profile
from nidsmith.capture.tally import ACK, BACKWARD, FIN, FLOW, FORWARD, RST, SYN, add_packet, begin, side_of

TIMEOUT_US = 120_000_000
# A finished connection takes late packets until it times out, as in the Java meter. Live traffic cannot
# wait so long for its alerts, and is hurried: it then waits only for repeated resets and last ACKs.
LINGER_US = 20_000
# Connections that have ended are kept up to this number, which spares memory and the processor's cache.
MAX_ENDED = 32_768
# A flow that timed out is remembered this long after its start, so that its sequel keeps its direction.
MEMORY_US = 600_000_000
SERVICE_PORTS = 1024
END_OF_TIME = 1 << 62
BATCH_FLOWS = 16_384

# Slots 0 to 3 are the heads of the circular queues, so 0 also serves as "no slot". Once its row is out, a
# FINISHED flow is CLOSED, and an OPEN one REMEMBERED.
FINISHED, OPEN, REMEMBERED, CLOSED = range(4)
QUEUES = 4
LINK = np.dtype([(name, "i4") for name in ("before", "after", "queue", "bucket", "chain")])
STATE = np.dtype(
    [(name, "i8") for name in ("original", "true_udp_header", "hurried", "salt", "tcp_header")]
    + [(name, "i8") for name in ("used", "free", "ended", "evicted", "late")]
)


class FlowTable:
    """Holds up to `capacity` flows. Memory is touched only as slots come into use.

    `waiting` flows have closed, and have not been taken yet.
    """

    def __init__(self, profile: Profile, capacity: int) -> None:
        self._flows = np.zeros(capacity + QUEUES, FLOW)
        self._links = np.zeros(capacity + QUEUES, LINK)
        self._links["before"][:QUEUES] = self._links["after"][:QUEUES] = range(QUEUES)
        self._buckets = np.zeros(1 << capacity.bit_length(), np.int32)
        # The salt keeps crafted addresses from piling up in one bucket. No output depends on it.
        salt = secrets.randbits(63) | 1
        self._state = np.array(
            [(profile.is_original, profile.true_udp_header, 0, salt, 20, QUEUES, 0, 0, 0, 0)], STATE
        )
        self._closed = np.zeros(BATCH_FLOWS, FLOW)
        self.waiting = 0

    @property
    def evicted(self) -> int:
        """Flows closed early to make room."""
        return int(self._state["evicted"][0])

    @property
    def late(self) -> int:
        """Packets without payload that came after the row of their finished connection was out."""
        return int(self._state["late"][0])

    def add(self, packets: np.ndarray, then: int = -1, hurried: bool = False) -> Iterator[np.ndarray]:
        """Close the flows that end among these packets or, after them, by `then`. Yields full batches."""
        self._state["hurried"] = hurried
        while True:
            room = self._closed[self.waiting :]
            taken, count = _advance(packets, then, self._flows, self._links, self._buckets, self._state, room)
            packets, self.waiting = packets[taken:], self.waiting + count
            if count < len(room):
                return
            yield self.take()

    def take(self) -> np.ndarray:
        """The waiting flows, which are valid until the next step only."""
        closed, self.waiting = self._closed[: self.waiting], 0
        return closed


@step
def _dequeue(links: np.ndarray, state: Struct, slot: int) -> None:
    link = links[slot]
    state.ended -= link.queue in (FINISHED, CLOSED)
    links[link.before].after, links[link.after].before = link.after, link.before


@step
def _enqueue(links: np.ndarray, state: Struct, slot: int, queue: int) -> None:
    state.ended += queue in (FINISHED, CLOSED)
    link, head = links[slot], links[queue]
    link.before, link.after, link.queue = head.before, queue, queue
    links[head.before].after = slot
    head.before = slot


@step
def _release(links: np.ndarray, buckets: np.ndarray, state: Struct, slot: int) -> None:
    link = links[slot]
    other = buckets[link.bucket]
    if other == slot:
        buckets[link.bucket] = link.chain
    else:
        while links[other].chain != slot:
            other = links[other].chain
        links[other].chain = link.chain
    link.chain, state.free = state.free, slot


@step
def _hash_end(high: int, low: int, port: int, salt: int) -> int:
    value = high * salt
    value = (value ^ (value >> 32) ^ low) * salt
    value = (value ^ (value >> 32) ^ port) * 0x2545F4914F6CDD1D
    return value ^ (value >> 32)


@step
def _find(
    flows: np.ndarray, links: np.ndarray, buckets: np.ndarray, salt: int, packet: Struct
) -> tuple[int, int, int]:
    """The packet's bucket, its flow's slot or 0, and the side that sent it."""
    bucket = _hash_end(packet.src_high, packet.src_low, packet.src_port, salt)
    bucket += _hash_end(packet.dst_high, packet.dst_low, packet.dst_port, salt)
    bucket = (bucket + packet.protocol) & (len(buckets) - 1)
    slot = int(np.int64(buckets[bucket]))
    while slot:
        side = side_of(flows[slot], packet)
        if side >= 0:
            return bucket, slot, side
        slot = links[slot].chain
    return bucket, slot, FORWARD


@step
def _claim(links: np.ndarray, buckets: np.ndarray, state: Struct, bucket: int) -> int:
    slot = state.free or state.used
    if state.free:
        state.free = links[slot].chain
    else:
        state.used += 1
    links[slot].bucket, links[slot].chain, buckets[bucket] = bucket, buckets[bucket], slot
    return int(slot)


@step
def _is_due(flow: Struct, now: int) -> bool:
    """Past its deadline, or so far in the future that the capture's clock must have been set back."""
    return bool(now > flow.deadline or now < flow.start - TIMEOUT_US)


@step
def _first_due(flows: np.ndarray, links: np.ndarray, state: Struct, now: int) -> int:
    for queue in range(QUEUES):
        oldest = links[queue].after
        if oldest >= QUEUES and _is_due(flows[oldest], now):
            return int(oldest)
    oldest = links[FINISHED].after
    if state.hurried and oldest >= QUEUES and now > flows[oldest].last + LINGER_US:
        return int(oldest)
    return _least_missed(links, np.int64(CLOSED)) if state.ended > MAX_ENDED else 0


@step
def _least_missed(links: np.ndarray, first_choice: int) -> int:
    for queue in (first_choice, np.int64(CLOSED), np.int64(FINISHED)):
        if links[queue].after >= QUEUES:
            return int(links[queue].after)
    return int(links[OPEN].after)


@step
def _see_as_in_2017(packet: Struct, state: Struct) -> None:
    if packet.protocol == TCP:
        state.tcp_header = packet.header or state.tcp_header
    elif packet.protocol == UDP:
        # That meter gave a UDP packet the header length of the last TCP packet that it had seen.
        packet.window, packet.header = -1, packet.header if state.true_udp_header else state.tcp_header
    else:
        packet.window, packet.protocol = -1, 0


@step
def _finishes(flow: Struct, packet: Struct) -> bool:
    """A reset, or the acknowledgement that follows a FIN from each side."""
    both_closed = flow.flags[FORWARD, 0] > 0 and flow.flags[BACKWARD, 0] > 0
    return bool(packet.flags & RST != 0 or (both_closed and packet.flags & FIN == 0))


@step
def _starts_anew(flow: Struct, queue: int, packet: Struct) -> bool:
    """A SYN on a used port, or another kind of ICMP message: one with another type and another code."""
    if min(flow.icmp, packet.icmp) >= 0:
        difference = flow.icmp ^ packet.icmp
        return bool(difference >> 8 != 0 and difference & 255 != 0)
    return bool(packet.flags & (SYN | ACK) == SYN and queue != OPEN)


@step
def _shows_who_began(packet: Struct, original: bool) -> bool:
    """A capture may start in the middle of a conversation, with a reply."""
    if packet.protocol == TCP:
        return bool(packet.flags & (SYN | ACK if original else SYN) == SYN)
    return not packet.src_port < SERVICE_PORTS <= packet.dst_port


@step
def _may_go_on(flow: Struct) -> bool:
    return bool(flow.protocol == TCP or (flow.protocol == UDP and flow.last - flow.start > TIMEOUT_US // 2))


@kernel
def _advance(
    packets: np.ndarray,
    then: int,
    flows: np.ndarray,
    links: np.ndarray,
    buckets: np.ndarray,
    states: np.ndarray,
    closed: np.ndarray,
) -> tuple[int, int]:
    """Meter until the packets are used up or `closed` is full. Returns the packets taken and flows closed.

    Each turn of the loop takes a packet, retires one flow, or does both.
    """
    state, original = states[0], states[0].original != 0
    taken = count = 0
    while count < len(closed) and (taken < len(packets) or then >= 0):
        now = packets[taken].time if taken < len(packets) else then
        slot, remember = _first_due(flows, links, state, now), True
        if not slot and taken == len(packets):
            break
        if not slot:
            packet = packets[taken]
            if original:
                _see_as_in_2017(packet, state)
            bucket, slot, side = _find(flows, links, buckets, state.salt, packet)
            queue = links[slot].queue
            if not slot and not state.free and state.used == len(flows):
                slot, remember = _least_missed(links, np.int64(REMEMBERED)), False
                state.evicted += links[slot].queue == OPEN
            elif not slot or not (
                _is_due(flows[slot], now) or (not original and _starts_anew(flows[slot], queue, packet))
            ):
                taken += 1
                # Payload is never dropped, or a forged reset would hide the rest of a connection.
                if slot and queue == CLOSED and not packet.payload:
                    state.late += 1
                    continue
                is_first = not slot or queue >= REMEMBERED
                if is_first:
                    if slot:
                        since, oriented = min(flows[slot].connection_start, now), flows[slot].oriented != 0
                        _dequeue(links, state, slot)
                    else:
                        since, oriented = now, _shows_who_began(packet, original)
                        slot = _claim(links, buckets, state, bucket)
                        is_answer = not original and packet.flags & (SYN | ACK) == SYN | ACK
                        side = BACKWARD if is_answer else FORWARD
                    flows[slot] = flows[0]
                    begin(flows[slot], packet, side, since, now + TIMEOUT_US)
                    flows[slot].oriented = oriented
                    _enqueue(links, state, slot, np.int64(OPEN))
                flow = flows[slot]
                add_packet(flow, packet, side, original)
                if not original and (links[slot].queue == FINISHED or _finishes(flow, packet)):
                    _dequeue(links, state, slot)
                    _enqueue(links, state, slot, np.int64(FINISHED))
                if not original or is_first or not packet.flags & FIN:
                    continue
                remember = False
        flow, queue = flows[slot], links[slot].queue
        _dequeue(links, state, slot)
        if queue < REMEMBERED:
            closed[count] = flow
            count += 1
        if remember and queue == FINISHED:
            flow.deadline = flow.last + TIMEOUT_US
            _enqueue(links, state, slot, np.int64(CLOSED))
        elif remember and queue == OPEN and (original or _may_go_on(flow)):
            flow.deadline = flow.start + MEMORY_US
            _enqueue(links, state, slot, np.int64(REMEMBERED))
        else:
            _release(links, buckets, state, slot)
    return taken, count
