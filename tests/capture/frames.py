"""Small builders of frames and capture files, and a way to meter them."""

import struct
from ipaddress import ip_address
from typing import NamedTuple

from nidsmith.capture.meter import Meter
from nidsmith.capture.profiles import PROFILES
from nidsmith.table.flows import concat

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
EPOCH = 1_700_000_000_000_000


class Packet(NamedTuple):
    time: int = EPOCH
    src: str = "10.0.0.1"
    src_port: int = 40000
    dst: str = "10.0.0.2"
    dst_port: int = 80
    protocol: int = 6
    flags: int = ACK
    payload: int = 0
    header: int = 20
    window: int = 500
    icmp: tuple = (8, 0)

    def reply(self, **changes):
        ends = {"src": self.dst, "dst": self.src, "src_port": self.dst_port, "dst_port": self.src_port}
        return self._replace(**ends, **changes)


def segment(packet):
    ports = struct.pack(">HH", packet.src_port, packet.dst_port)
    if packet.protocol == 6:
        head = ports + struct.pack(">8xBBH", packet.header << 2, packet.flags, packet.window)
        return head.ljust(packet.header, b"\0") + bytes(packet.payload)
    if packet.protocol == 17:
        return ports + struct.pack(">H2x", 8 + packet.payload) + bytes(packet.payload)
    return bytes(packet.icmp) + bytes(6 + packet.payload)


def datagram(packet, body=None, protocol=None, fragment=0):
    body, protocol = (
        segment(packet) if body is None else body,
        packet.protocol if protocol is None else protocol,
    )
    addresses = ip_address(packet.src).packed + ip_address(packet.dst).packed
    if ":" in packet.src:
        return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    return struct.pack(">HHHHBB2x", 0x4500, 20 + len(body), 7, fragment, 64, protocol) + addresses + body


def ethernet(ip, tags=b""):
    return (bytes(12) + tags + (b"\x86\xdd" if ip[0] >> 4 == 6 else b"\x08\x00") + ip).ljust(60, b"\0")


def framed(packets):
    return [(packet.time, ethernet(datagram(packet))) for packet in packets]


def pcap(frames, link=1, order="<", nanoseconds=False, snap=65535):
    parts = [struct.pack(f"{order}IHH8xII", 0xA1B23C4D if nanoseconds else 0xA1B2C3D4, 2, 4, snap, link)]
    for time, frame in frames:
        fraction = time % 10**6 * (1000 if nanoseconds else 1)
        parts += (
            struct.pack(f"{order}4I", time // 10**6, fraction, len(frame[:snap]), len(frame)),
            frame[:snap],
        )
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


def pcapng(frames, order="<"):
    """Frames alternate between an Ethernet interface in microseconds and a raw one in nanoseconds."""
    parts = [
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order),
        block(1, struct.pack(f"{order}H6x", 1), order),
        block(1, struct.pack(f"{order}H6xHHB3xHHq", 101, 9, 1, 9, 14, 8, 1000), order),
        block(4, bytes(4), order),
    ]
    for index, (time, frame) in enumerate(frames):
        ticks, data = ((time - 10**9) * 1000, frame[14:]) if index % 2 else (time, frame)
        head = struct.pack(f"{order}5I", index % 2, ticks >> 32, ticks & 0xFFFFFFFF, len(data), len(data))
        parts.append(block(6, head + data, order))
    return b"".join(parts)


def metered(content, profile="corrected", chunk=1 << 20, **options):
    """The flows, with their endpoints and times, and the account."""
    meter = Meter(PROFILES[profile], **options)
    parts = [part for at in range(0, len(content), chunk) for part in meter.feed(content[at : at + chunk])]
    flows = concat([*parts, *meter.finish()])
    ends = flows.endpoints.drop("dst_port", "protocol", "icmp_type", "icmp_code")
    return flows.features.hstack(ends).with_columns(flows.tags["time"]), meter.account
