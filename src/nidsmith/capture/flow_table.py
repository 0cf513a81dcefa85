"""The bounded table of open flows: which flow a packet joins, and when a flow ends.

Every flow waits in one of three queues, oldest deadline first, so that closing the due flows never needs a
search. Time is the capture's own, so the result does not depend on how fast packets are read.
"""

import secrets
from collections.abc import Iterator

import numpy as np

from nidsmith.capture.compiled import Struct, kernel, step
from nidsmith.capture.decode import PACKET, TCP, UDP
from nidsmith.capture.tally import ACK, BACKWARD, FIN, FLOW, FORWARD, RST, SYN, add_packet, begin, side_of

TIMEOUT_US = 120_000_000
# A finished connection waits this long for repeated resets and last acknowledgements.
LINGER_US = 20_000
# A flow that timed out is remembered this long after its start, so that its sequel keeps its direction.
MEMORY_US = 600_000_000
END_OF_TIME = 1 << 62
CLOSED_AT_ONCE = 4096

# Slots 0 to 2 are the heads of the circular queues, so 0 also serves as "no slot".
FINISHED, OPEN, REMEMBERED = range(3)
QUEUES = 3
LINK = np.dtype([(name, "i4") for name in ("before", "after", "queue", "bucket", "chain")])
STATE = np.dtype([(name, "i8") for name in ("original", "salt", "used", "free", "evicted", "tcp_header")])


class FlowTable:
    """Holds up to `capacity` flows. Memory is touched only as slots come into use."""

    def __init__(self, original: bool, capacity: int) -> None:
        self._flows = np.zeros(capacity + QUEUES, FLOW)
        self._links = np.zeros(capacity + QUEUES, LINK)
        self._links["before"][:QUEUES] = self._links["after"][:QUEUES] = range(QUEUES)
        self._buckets = np.zeros(1 << capacity.bit_length(), np.int32)
        # The salt keeps crafted addresses from piling up in one bucket. No output depends on it.
        self._state = np.array([(original, secrets.randbits(63) | 1, QUEUES, 0, 0, 20)], STATE)
        self._closed = np.zeros(CLOSED_AT_ONCE, FLOW)

    @property
    def evicted(self) -> int:
        """Flows closed early to make room."""
        return int(self._state["evicted"][0])

    def add(self, packets: np.ndarray, then: int = -1) -> Iterator[np.ndarray]:
        """Yield arrays of the flows that end among these packets or, after them, by the time `then`."""
        count = len(self._closed)
        while count == len(self._closed):
            taken, count = _advance(
                packets, then, self._flows, self._links, self._buckets, self._state, self._closed
            )
            packets = packets[taken:]
            if count:
                yield self._closed[:count].view(np.uint8).copy().view(FLOW)

    def expire(self, time: int) -> Iterator[np.ndarray]:
        return self.add(np.zeros(0, PACKET), time)


@step
def _dequeue(links: np.ndarray, slot: int) -> None:
    link = links[slot]
    links[link.before].after, links[link.after].before = link.after, link.before


@step
def _enqueue(links: np.ndarray, slot: int, queue: int) -> None:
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
def _first_due(flows: np.ndarray, links: np.ndarray, now: int) -> int:
    for queue in range(QUEUES):
        oldest = links[queue].after
        if oldest >= QUEUES and _is_due(flows[oldest], now):
            return int(oldest)
    return 0


@step
def _least_missed(links: np.ndarray) -> int:
    queue = REMEMBERED if links[REMEMBERED].after >= QUEUES else FINISHED
    return int(links[queue if links[queue].after >= QUEUES else OPEN].after)


@step
def _see_as_in_2017(packet: Struct, state: Struct) -> None:
    if packet.protocol == TCP:
        state.tcp_header = packet.header or state.tcp_header
    elif packet.protocol == UDP:
        # That meter gave a UDP packet the header length of the last TCP packet that it had seen.
        packet.window, packet.header = -1, state.tcp_header
    else:
        packet.window, packet.protocol = -1, 0


@step
def _finishes(flow: Struct, packet: Struct) -> bool:
    """A reset, or the acknowledgement that follows a FIN from each side."""
    both_closed = flow.flags[FORWARD, 0] > 0 and flow.flags[BACKWARD, 0] > 0
    return bool(packet.flags & RST != 0 or (both_closed and packet.flags & FIN == 0))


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
        slot, remember = _first_due(flows, links, now), True
        if not slot and taken == len(packets):
            break
        if not slot:
            packet = packets[taken]
            if original:
                _see_as_in_2017(packet, state)
            handshake = 0 if original else packet.flags & (SYN | ACK)
            bucket, slot, side = _find(flows, links, buckets, state.salt, packet)
            if not slot and not state.free and state.used == len(flows):
                slot, remember = _least_missed(links), False
                state.evicted += links[slot].queue == OPEN
            elif not slot or not (
                _is_due(flows[slot], now) or (handshake == SYN and links[slot].queue != OPEN)
            ):
                is_first = not slot or links[slot].queue == REMEMBERED
                if is_first:
                    connection_start = flows[slot].connection_start if slot else now
                    if slot:
                        _dequeue(links, slot)
                    else:
                        slot = _claim(links, buckets, state, bucket)
                        side = BACKWARD if handshake == SYN | ACK else FORWARD
                    flows[slot] = flows[0]
                    begin(flows[slot], packet, side, min(connection_start, now), now + TIMEOUT_US)
                    _enqueue(links, slot, np.int64(OPEN))
                flow = flows[slot]
                add_packet(flow, packet, side, original)
                taken += 1
                if not original and (links[slot].queue == FINISHED or _finishes(flow, packet)):
                    flow.deadline = min(flow.last + LINGER_US, flow.start + TIMEOUT_US)
                    _dequeue(links, slot)
                    _enqueue(links, slot, np.int64(FINISHED))
                if not original or is_first or not packet.flags & FIN:
                    continue
                remember = False
        flow, queue = flows[slot], links[slot].queue
        _dequeue(links, slot)
        if queue != REMEMBERED:
            closed[count] = flow
            count += 1
        if remember and queue == OPEN and (original or flow.protocol == TCP):
            flow.deadline = flow.start + MEMORY_US
            _enqueue(links, slot, np.int64(REMEMBERED))
        else:
            _release(links, buckets, state, slot)
    return taken, count
