"""The running sums of one flow, and how a packet changes them."""

import numpy as np

from nidsmith.capture.compiled import Struct, step

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
FORWARD, BACKWARD = 0, 1
IDLE_GAP_US = 5_000_000
BULK_GAP_US = 1_000_000
BULK_PACKETS = 4

# The rows of `series`, where LENGTH and SIDE_GAP have one for each side, and its columns.
LENGTH, SIDE_GAP, GAP, ACTIVE, IDLE = 0, 2, 4, 5, 6
COUNT, TOTAL, SQUARES, LEAST, MOST = range(5)

# A bulk is a run of at least four packets with payload from one side. Fields of size 2 go by side.
FLOW = np.dtype(
    [(name, "i8") for name in ("src_high", "src_low", "dst_high", "dst_low")]
    + [(name, "i4") for name in ("src_port", "dst_port", "protocol", "version")]
    + [(name, "i8") for name in ("deadline", "start", "last", "connection_start", "active_start")]
    + [(name, "i8") for name in ("run_start", "run_last", "run_bytes", "first_payload")]
    + [(name, "i4") for name in ("run_side", "run_packets", "first_flags", "header_min", "data_packets")]
    + [
        ("icmp", "i4"),
        ("oriented", "i4"),
        ("window", "i4", 2),
        ("flags", "i4", (2, 8)),
        ("series", "f8", (7, 5)),
    ]
    + [(name, "i8", 2) for name in ("side_last", "header_bytes", "bulk_bytes", "bulk_time")]
    + [(name, "i4", 2) for name in ("bulks", "bulk_packets")],
    align=True,
)


@step
def side_of(flow: Struct, packet: Struct) -> int:
    """The side of the flow that sent the packet, or -1 if the packet belongs elsewhere."""
    if flow.protocol != packet.protocol or flow.version != packet.version:
        return -1
    source = packet.src_low, packet.src_port, packet.src_high
    destination = packet.dst_low, packet.dst_port, packet.dst_high
    client, server = (
        (flow.src_low, flow.src_port, flow.src_high),
        (flow.dst_low, flow.dst_port, flow.dst_high),
    )
    if source == client and destination == server:
        return FORWARD
    return BACKWARD if source == server and destination == client else -1


@step
def begin(flow: Struct, packet: Struct, side: int, connection_start: int, deadline: int) -> None:
    """Give a blank flow the endpoints of its first packet, which `side` sent."""
    flow.protocol, flow.version = packet.protocol, packet.version
    source = packet.src_low, packet.src_port, packet.src_high
    destination = packet.dst_low, packet.dst_port, packet.dst_high
    flow.src_low, flow.src_port, flow.src_high = source if side == FORWARD else destination
    flow.dst_low, flow.dst_port, flow.dst_high = destination if side == FORWARD else source
    flow.connection_start, flow.deadline = connection_start, deadline


@step
def _observe(series: np.ndarray, row: int, value: float) -> None:
    """Welford's update. SQUARES is the sum of squared deviations, which plain squares would round away."""
    count = series[row, COUNT]
    if count:
        deviation = value * count - series[row, TOTAL]
        series[row, SQUARES] += deviation * deviation / (count * (count + 1))
    if not count or value < series[row, LEAST]:
        series[row, LEAST] = value
    if not count or value > series[row, MOST]:
        series[row, MOST] = value
    series[row, COUNT] = count + 1
    series[row, TOTAL] += value


@step
def _extend_run(flow: Struct, side: int, time: int, payload: int) -> None:
    if not flow.run_packets or side != flow.run_side or time - flow.run_last > BULK_GAP_US:
        flow.run_side, flow.run_start, flow.run_packets, flow.run_bytes = side, time, 0, 0
    flow.run_packets += 1
    flow.run_bytes += payload
    if flow.run_packets == BULK_PACKETS:
        flow.bulks[side] += 1
        flow.bulk_packets[side] += BULK_PACKETS
        flow.bulk_bytes[side] += flow.run_bytes
        flow.bulk_time[side] += time - flow.run_start
    elif flow.run_packets > BULK_PACKETS:
        flow.bulk_packets[side] += 1
        flow.bulk_bytes[side] += payload
        flow.bulk_time[side] += time - flow.run_last
    flow.run_last = time


@step
def add_packet(flow: Struct, packet: Struct, side: int, original: bool) -> None:
    """Count the packet. `original` asks for the arithmetic of the 2017 meter."""
    series = flow.series
    time, payload = packet.time, packet.payload + (packet.padding if original else 0)
    if series[LENGTH, COUNT] + series[LENGTH + 1, COUNT] == 0:
        flow.start = flow.active_start = time
        flow.first_flags, flow.first_payload, flow.icmp = packet.flags, payload, packet.icmp
        flow.window[FORWARD] = flow.window[BACKWARD] = -1 if original else 0
        if original:
            side = FORWARD
        if side == FORWARD:
            flow.window[FORWARD], flow.header_min = packet.window, packet.header
    else:
        if not original:
            time = max(time, flow.last)
        _observe(series, np.int64(GAP), float(time - flow.last))
        if time - flow.last > IDLE_GAP_US and not (original and packet.flags & FIN):
            if flow.last > flow.active_start:
                _observe(series, np.int64(ACTIVE), float(flow.last - flow.active_start))
            _observe(series, np.int64(IDLE), float(time - flow.last))
            flow.active_start = time
        if side == FORWARD:
            flow.data_packets += payload > 0
            flow.header_min = min(flow.header_min, packet.header)
    if series[LENGTH + side, COUNT]:
        _observe(series, SIDE_GAP + side, float(time - flow.side_last[side]))
    _observe(series, LENGTH + side, float(payload))
    flow.last = flow.side_last[side] = time
    flow.header_bytes[side] += packet.header
    if side == BACKWARD:
        # Both datasets hold the last backward window under the heading of the initial one.
        flow.window[BACKWARD] = packet.window
    for bit in range(8):
        flow.flags[side, bit] += packet.flags >> bit & 1
    if payload:
        _extend_run(flow, side, time, payload)
