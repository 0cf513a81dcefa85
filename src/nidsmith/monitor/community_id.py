"""Community ID, version 1 with seed 0: the hash by which Zeek, Suricata and Wireshark name a connection."""

import hashlib
from operator import methodcaller

import numpy as np
import polars as pl

from nidsmith.table.addresses import address_numbers, halves

_WITH_PORTS = (6, 17, 132)
_ICMP, _ICMPV6 = 1, 58
# Types of request and reply, which stand in for the two ports.
_PAIRED_TYPES = {
    _ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    _ICMPV6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}
_COUNTERPARTS = {
    protocol << 8 | pair[side]: pair[1 - side]
    for protocol, pairs in _PAIRED_TYPES.items()
    for pair in pairs
    for side in (0, 1)
}
_NUMBERS = ("src_port", "dst_port", "protocol", "icmp_type", "icmp_code")
_IPV4 = np.frombuffer(bytes(10) + b"\xff\xff", np.uint8)


def community_ids(ends: pl.DataFrame) -> pl.Series:
    """For rows of `Flows.endpoints`. The input's own id wins. Null where a part of the hash is unknown."""
    ids = ends.get_column("community_id", default=pl.Series("community_id", [], pl.String).clear(len(ends)))
    if not ids.has_nulls():
        return ids
    parts = _parts(ends).with_row_index().filter(ids.is_null()).drop_nulls()
    source, target = (_big_endian(parts[name]) for name in ("source", "target"))
    is_ipv4 = (source[:, :12] == _IPV4).all(axis=1)
    protocol = parts["protocol"].to_numpy()
    has_ports = np.isin(protocol, (*_WITH_PORTS, _ICMP, _ICMPV6))
    rest = np.column_stack([protocol << 8, parts["first"], parts["second"]]).astype(">u2", "C").view(np.uint8)
    ids = ids.clone()
    for short, ported in np.ndindex(2, 2):
        rows = np.flatnonzero((is_ipv4 == short) & (has_ports == ported))
        if len(rows):
            seed, start = np.zeros((len(rows), 2), np.uint8), 12 * short
            hashed = np.hstack(
                [seed, source[rows, start:], target[rows, start:], rest[rows, : 2 + 4 * ported]]
            )
            ids.scatter(parts["index"][rows], _hashes(hashed))
    return ids


def _parts(ends: pl.DataFrame) -> pl.DataFrame:
    """The two addresses and ports, the lower end first."""
    ends = ends.with_columns(pl.lit(None, pl.Int32).alias(name) for name in _NUMBERS if name not in ends)
    # The 2017 profile gives ICMP the number 0.
    of_icmp = pl.when(pl.col("src_ip").str.contains(":")).then(_ICMPV6).otherwise(_ICMP)
    ends = ends.with_columns(
        *(address_numbers(ends[name]) for name in ("src_ip", "dst_ip")),
        protocol=pl.when(pl.col("protocol") == 0, pl.col("icmp_type") >= 0)
        .then(of_icmp)
        .otherwise("protocol"),
    )
    source, target, protocol = pl.col("src_ip"), pl.col("dst_ip"), pl.col("protocol")
    is_icmp, has_ports = protocol.is_in(_PAIRED_TYPES), protocol.is_in(_WITH_PORTS)
    reply = (protocol * 256 + pl.col("icmp_type")).replace_strict(_COUNTERPARTS, default=None)
    first = pl.when(is_icmp).then("icmp_type").when(has_ports).then("src_port").otherwise(0)
    second = (
        pl.when(is_icmp).then(pl.coalesce(reply, "icmp_code")).when(has_ports).then("dst_port").otherwise(0)
    )
    is_one_way = is_icmp & reply.is_null()
    is_ordered = is_one_way | (source < target) | ((source == target) & (first < second))
    pairs = {"source": (source, target), "target": (target, source)}
    pairs |= {"first": (first, second), "second": (second, first)}
    ordered = {name: pl.when(is_ordered).then(own).otherwise(other) for name, (own, other) in pairs.items()}
    return ends.lazy().select(protocol, **ordered).collect()


def _big_endian(numbers: pl.Series) -> np.ndarray:
    return np.column_stack(halves(numbers)).astype(">u8", "C").view(np.uint8)


def _hashes(rows: np.ndarray) -> pl.Series:
    messages = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    digests = list(map(methodcaller("digest"), map(hashlib.sha1, messages)))
    return "1:" + pl.Series(digests, dtype=pl.Binary).bin.encode("base64")
