"""Community ID, version 1 with seed 0: the hash by which Zeek, Suricata and Wireshark name a connection."""

import hashlib
from operator import methodcaller

import numpy as np
import polars as pl

from nidsmith.table.addresses import address_numbers, halves
from nidsmith.table.endpoints import PROTOCOLS, WITH_PORTS

_ICMP, _ICMPV6 = PROTOCOLS["icmp"], PROTOCOLS["icmpv6"]
# Types of request and reply, which stand in for the two ports.
_PAIRED_TYPES = {
    _ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    _ICMPV6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}
_COUNTERPARTS = np.full((256, 256), -1)
for _protocol, _pairs in _PAIRED_TYPES.items():
    _COUNTERPARTS[_protocol, np.ravel(_pairs)] = np.fliplr(_pairs).ravel()
_IPV4 = np.frombuffer(bytes(10) + b"\xff\xff", np.uint8)


def community_ids(ends: pl.DataFrame) -> pl.Series:
    """For rows of `Flows.endpoints`. The input's own id wins. Null where a part of the hash is unknown."""
    ids = ends.get_column("community_id", default=pl.Series("community_id", [], pl.String).clear(len(ends)))
    if not ids.has_nulls():
        return ids
    addresses = [address_numbers(ends[name]) for name in ("src_ip", "dst_ip")]
    protocol, ports, is_one_way = _ports(ends)
    has_ports = np.isin(protocol, (*WITH_PORTS, _ICMP, _ICMPV6))
    is_due = (ids.is_null() & addresses[0].is_not_null() & addresses[1].is_not_null()).to_numpy()
    is_due = is_due & (protocol >= 0) & (~has_ports | (ports >= 0).all(axis=0))
    # Each end as its 16 bytes of address and 2 of port, the lower one first.
    source, target = (
        np.hstack([_bytes(halves(numbers.fill_null(0)), ">u8"), _bytes([port], ">u2")])
        for numbers, port in zip(addresses, ports, strict=True)
    )
    is_turned = ~is_one_way & (source.view("S18") > target.view("S18")).ravel()
    source[is_turned], target[is_turned] = target[is_turned], source[is_turned]
    rest = np.hstack([_bytes([protocol << 8], ">u2"), source[:, 16:], target[:, 16:]])
    is_ipv4, ids = (source[:, :12] == _IPV4).all(axis=1), ids.clone()
    for short, ported in np.ndindex(2, 2):
        if len(rows := np.flatnonzero(is_due & (is_ipv4 == short) & (has_ports == ported))):
            seed, address = np.zeros((len(rows), 2), np.uint8), slice(12 * short, 16)
            parts = [seed, source[rows, address], target[rows, address], rest[rows, : 2 + 4 * ported]]
            ids.scatter(rows, _hashes(np.hstack(parts)))
    return ids


def _ports(ends: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The protocol, the two ports or what stands for them, and which flows have no reply. -1 is unknown."""
    protocol, source, target, kind, code = (
        ends[name].fill_null(-1).to_numpy() if name in ends else np.full(len(ends), -1)
        for name in ("protocol", "src_port", "dst_port", "icmp_type", "icmp_code")
    )
    # The 2017 profile writes ICMP as protocol 0.
    if (is_unnamed := (protocol == 0) & (kind >= 0)).any():
        is_ipv6 = ends["src_ip"].str.contains(":").fill_null(False).to_numpy()
        protocol = np.where(is_unnamed, np.where(is_ipv6, _ICMPV6, _ICMP), protocol)
    is_icmp, reply = np.isin(protocol, (_ICMP, _ICMPV6)), _COUNTERPARTS[protocol & 255, kind & 255]
    ports = np.where(is_icmp, [kind, np.where(reply < 0, code, reply)], [source, target])
    return protocol, ports, is_icmp & (reply < 0)


def _bytes(columns: list[np.ndarray], kind: str) -> np.ndarray:
    return np.column_stack(columns).astype(kind, "C").view(np.uint8)


def _hashes(rows: np.ndarray) -> pl.Series:
    messages = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    digests = list(map(methodcaller("digest"), map(hashlib.sha1, messages)))
    return "1:" + pl.Series(digests, dtype=pl.Binary).bin.encode("base64")
