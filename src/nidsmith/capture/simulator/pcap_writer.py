"""Writing a table of simulated IPv4 packets as a pcap file."""

import struct
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIMULATED = np.dtype(
    [(name, "i8") for name in ("time", "src", "dst")]
    + [(name, "i4") for name in ("src_port", "dst_port", "protocol", "header", "flags", "window", "payload")]
)
HEADERS_ONLY = 54
SHORTEST_FRAME = 60
PACKETS_AT_ONCE = 1 << 16
_RECORD = np.dtype(
    [(name, "<u4") for name in ("seconds", "microseconds", "captured", "length")]
    + [("macs", "V12"), ("ether_type", ">u2"), ("version", ">u2"), ("ip_length", ">u2"), ("fragment", ">u4")]
    + [("ttl", "u1"), ("protocol", "u1"), ("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4")]
    + [("src_port", ">u2"), ("dst_port", ">u2"), ("udp_length", ">u2"), ("sequence", "V6")]
    + [("header", "u1"), ("flags", "u1"), ("window", ">u2"), ("rest", "V4")]
)


def write_header(file: BinaryIO, snap_length: int = HEADERS_ONLY) -> None:
    file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap_length, 1))


def write_packets(file: BinaryIO, packets: np.ndarray, snap_length: int = HEADERS_ONLY) -> None:
    """Ethernet frames whose options, payloads, sequence numbers and checksums are all zero."""
    for first in range(0, len(packets), PACKETS_AT_ONCE):
        records = _records(packets[first : first + PACKETS_AT_ONCE], snap_length)
        sizes = 16 + records["captured"].astype(np.int64)
        content = np.zeros(sizes.sum(), np.uint8)
        indices = sliding_window_view(content, _RECORD.itemsize, writeable=True)
        indices[sizes.cumsum() - sizes] = records.view(np.uint8).reshape(len(records), -1)
        file.write(content.data)


def _records(packets: np.ndarray, snap_length: int) -> np.ndarray:
    records = np.zeros(len(packets), _RECORD)
    for name in ("src", "dst", "src_port", "dst_port", "protocol", "flags", "window"):
        records[name] = packets[name]
    segment = packets["header"] + packets["payload"]
    records["seconds"], records["microseconds"] = np.divmod(packets["time"], 10**6)
    records["length"] = np.maximum(34 + segment, SHORTEST_FRAME)
    records["captured"] = np.minimum(records["length"], snap_length)
    records["ether_type"], records["version"], records["ttl"] = 0x0800, 0x4500, 64
    records["ip_length"] = 20 + segment
    records["udp_length"] = np.where(packets["protocol"] == 17, segment, 0)
    records["header"] = np.where(packets["protocol"] == 6, packets["header"] << 2, 0)
    return records
