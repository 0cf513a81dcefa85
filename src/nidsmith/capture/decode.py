"""From a frame's bytes to the few header fields that flows are made of."""

import numpy as np

from nidsmith.capture.compiled import Struct, kernel, step

# An address is two 64-bit halves, and an IPv4 address lies in the low one. `icmp` is type * 256 + code.
PACKET = np.dtype(
    [(name, "i8") for name in ("time", "src_high", "src_low", "dst_high", "dst_low", "payload")]
    + [(name, "i4") for name in ("src_port", "dst_port", "protocol", "version", "icmp")]
    + [(name, "i4") for name in ("header", "padding", "flags", "window")],
    align=True,
)
# What only the first fragment of a datagram shows: the ports, and how much payload is still to come.
FRAGMENT = np.dtype([(name, "i8") for name in ("datagram", "time", "src_port", "dst_port", "remaining")])
FRAGMENT_SLOTS = 1 << 16
REPEAT_US = 1_000_000
UNKNOWN_SIZE = 1 << 40

DECODED, NOT_IP, UNKNOWN_LINK, CUT_SHORT, MALFORMED = range(5)
SKIP_REASONS = {
    NOT_IP: "not IP",
    UNKNOWN_LINK: "unsupported link type",
    CUT_SHORT: "headers cut off by the snap length",
    MALFORMED: "malformed headers",
}

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
IP4_IN_IP, IP6_IN_IP, FRAGMENT_HEADER, AUTHENTICATION_HEADER = 4, 41, 44, 51
OPTION_HEADERS = (0, 43, 60, 135)
ETHERNET, LINUX_SLL, LINUX_SLL2 = 1, 113, 276
LOOPBACK_LINKS = (0, 108)
RAW_IP_LINKS = (12, 14, 101, 228, 229)
IP_TYPES = (0x0800, 0x86DD)
VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
MPLS_TYPE, PPPOE_TYPE = 0x8847, 0x8864
PPP_IP_TYPES = (0x21, 0x57)
# In place of a type, 802.3 has a length. An LLC and SNAP header then gives the type.
LONGEST_802_3_FRAME, SNAP_START = 1500, 0xAAAA030000
# Ethernet pads a packet to this size. Bytes beyond it are a checksum or a tap's trailer.
PADDED_SIZE = 46


@step
def _number(data: np.ndarray, at: int, size: int) -> int:
    value = 0
    for place in range(size):
        value = value << 8 | data[np.uint64(at + place)]
    return value


@step
def _find_ip(data: np.ndarray, at: int, end: int, link: int) -> tuple[int, int]:
    """The outcome and, if it is DECODED, where the IP header starts."""
    if link in RAW_IP_LINKS:
        return DECODED, at
    if link == ETHERNET:
        type_at, size = 12, 14
    elif link == LINUX_SLL:
        type_at, size = 14, 16
    elif link == LINUX_SLL2:
        type_at, size = 0, 20
    elif link in LOOPBACK_LINKS:
        type_at, size = 0, 4
    else:
        return UNKNOWN_LINK, at
    if at + size > end:
        return CUT_SHORT, at
    if size == 4:
        # Each system numbers the address families in its own way, so the IP version decides.
        return DECODED if at + 4 < end and _number(data, at + 4, 1) >> 4 in (4, 6) else NOT_IP, at + 4
    kind = _number(data, at + type_at, 2)
    at += size
    while kind not in IP_TYPES:
        if kind <= LONGEST_802_3_FRAME and at + 8 <= end and _number(data, at, 5) == SNAP_START:
            kind = _number(data, at + 6, 2)
            at += 8
            continue
        if kind not in VLAN_TYPES and kind != MPLS_TYPE and kind != PPPOE_TYPE:
            return NOT_IP, at
        if at + 8 > end:
            return CUT_SHORT, at
        if kind == PPPOE_TYPE:
            return DECODED if _number(data, at + 6, 2) in PPP_IP_TYPES else NOT_IP, at + 8
        if kind != MPLS_TYPE:
            kind = _number(data, at + 2, 2)
        elif _number(data, at + 2, 1) & 1:
            return DECODED if _number(data, at + 4, 1) >> 4 in (4, 6) else NOT_IP, at + 4
        at += 4
    return DECODED, at


@step
def _read_ip(data: np.ndarray, at: int, end: int, wire_end: int, packet: Struct) -> tuple[int, ...]:
    """The outcome, the payload's start and end, the fragment's offset, and its datagram's id or -1."""
    if at + 20 > end:
        return CUT_SHORT, at, at, 0, -1
    first = _number(data, at, 1)
    packet.version = first >> 4
    offset, datagram = 0, -1
    if packet.version == 4:
        size, length = (first & 15) * 4, _number(data, at + 2, 2)
        if size < 20:
            return MALFORMED, at, at, 0, -1
        fragment = _number(data, at + 6, 2) & 0x3FFF
        if fragment:
            offset, datagram = fragment & 0x1FFF, _number(data, at + 4, 2)
        protocol = _number(data, at + 9, 1)
        packet.src_high, packet.src_low = 0, _number(data, at + 12, 4)
        packet.dst_high, packet.dst_low = 0, _number(data, at + 16, 4)
    elif packet.version == 6:
        if at + 40 > end:
            return CUT_SHORT, at, at, 0, -1
        size, length, protocol = 40, _number(data, at + 4, 2), _number(data, at + 6, 1)
        length += 40 if length or protocol == 59 else 0
        packet.src_high, packet.src_low = _number(data, at + 8, 8), _number(data, at + 16, 8)
        packet.dst_high, packet.dst_low = _number(data, at + 24, 8), _number(data, at + 32, 8)
        while not offset and (
            protocol in OPTION_HEADERS or protocol in (FRAGMENT_HEADER, AUTHENTICATION_HEADER)
        ):
            if at + size + 8 > end:
                return CUT_SHORT, at, at, 0, -1
            kind, protocol, units = protocol, _number(data, at + size, 1), _number(data, at + size + 1, 1)
            if kind == FRAGMENT_HEADER:
                offset, datagram = _number(data, at + size + 2, 2) >> 3, _number(data, at + size + 4, 4)
                units = 0
            size += 8 + units * (4 if kind == AUTHENTICATION_HEADER else 8)
    else:
        return MALFORMED, at, at, 0, -1
    packet.protocol = protocol
    # A segment that the network card will split is captured with a length of zero.
    stop = min(at + length, wire_end) if length else wire_end
    return DECODED if at + size <= stop else MALFORMED, at + size, stop, offset, datagram


@step
def _read_transport(data: np.ndarray, at: int, end: int, stop: int, packet: Struct) -> int:
    if packet.protocol == TCP:
        if at + 16 > end:
            return CUT_SHORT
        packet.header = (_number(data, at + 12, 1) >> 4) * 4
        packet.flags, packet.window = _number(data, at + 13, 1), _number(data, at + 14, 2)
        if packet.header < 20:
            return MALFORMED
    elif packet.protocol == UDP:
        if at + 4 > end:
            return CUT_SHORT
        packet.header = 8
    else:
        if (packet.protocol == ICMP or packet.protocol == ICMP6) and at + 2 <= min(end, stop):
            packet.icmp = _number(data, at, 2)
        return DECODED
    packet.src_port, packet.dst_port = _number(data, at, 2), _number(data, at + 2, 2)
    packet.payload = stop - at - packet.header
    return DECODED if packet.payload >= 0 else MALFORMED


@step
def _declared_payload(data: np.ndarray, at: int, end: int, protocol: int) -> int:
    length = _number(data, at + 4, 2) if protocol == UDP and at + 6 <= end else 0
    return length - 8 if length >= 8 else UNKNOWN_SIZE


@step
def _join_fragment(packet: Struct, datagram: int, declared: int, fragments: np.ndarray) -> None:
    """Give a fragment the ports of its datagram. `declared` is -1 for all but the first fragment.

    Repeated fragments cannot raise the payload above the declared size. One that comes early keeps port 0.
    """
    datagram = datagram << 8 | packet.protocol
    for part in (packet.src_high, packet.src_low, packet.dst_high, packet.dst_low):
        datagram = (datagram ^ (datagram >> 32)) * 0x2545F4914F6CDD1D + part
    seen = fragments[(datagram ^ (datagram >> 32)) & (FRAGMENT_SLOTS - 1)]
    if declared >= 0:
        if seen.datagram != datagram or abs(packet.time - seen.time) > REPEAT_US:
            seen.datagram, seen.time, seen.remaining = datagram, packet.time, declared
        seen.src_port, seen.dst_port = packet.src_port, packet.dst_port
    if seen.datagram == datagram:
        packet.src_port, packet.dst_port = seen.src_port, seen.dst_port
        packet.payload = min(packet.payload, seen.remaining)
        seen.remaining -= packet.payload


@kernel
def decode(
    data: np.ndarray, frames: np.ndarray, fragments: np.ndarray, outcomes: np.ndarray, packets: np.ndarray
) -> int:
    """Fill `packets` from the frames that hold IP, count every outcome, and return how many were filled."""
    count = 0
    for index in range(len(frames)):
        frame, packet = frames[index], packets[count]
        end, wire_end = frame.start + frame.captured, frame.start + frame.length
        packet.time, packet.icmp = frame.time, -1
        packet.src_port = packet.dst_port = packet.payload = packet.header = 0
        packet.flags = packet.window = packet.padding = 0
        outcome, at = _find_ip(data, frame.start, end, frame.link)
        stop, offset, datagram, padded_end = wire_end, 0, -1, min(at + PADDED_SIZE, wire_end)
        while outcome == DECODED:
            outcome, at, stop, offset, datagram = _read_ip(data, at, end, stop, packet)
            if datagram >= 0 or (packet.protocol != IP4_IN_IP and packet.protocol != IP6_IN_IP):
                break
        if outcome == DECODED and not offset:
            outcome = _read_transport(data, at, end, stop, packet)
        if outcome == CUT_SHORT and end == wire_end:
            outcome = MALFORMED
        outcomes[outcome] += 1
        if outcome != DECODED:
            continue
        if packet.protocol == TCP or packet.protocol == UDP:
            declared = -1 if offset else _declared_payload(data, at, end, packet.protocol)
            packet.payload = stop - at if offset else min(packet.payload, declared)
            if datagram >= 0:
                _join_fragment(packet, datagram, declared, fragments)
            packet.padding = max(padded_end - stop, 0)
        count += 1
    return count
