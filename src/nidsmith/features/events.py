"""Flows as the context takes them in: a record each, with keys in place of addresses."""

from pathlib import Path

import numpy as np
import polars as pl

from nidsmith.features.connection import ANSWERED, TCP, UDP, view_features
from nidsmith.records import read_settings
from nidsmith.table.addresses import address_keys, address_numbers, mixed
from nidsmith.table.endpoints import PROTOCOLS
from nidsmith.table.flows import Flows

EVENT = np.dtype(
    [
        ("time", "f8"),  # seconds; NaN if unknown
        ("source", "u8"),  # 0 if unknown
        ("destination", "u8"),
        ("subnet", "u8"),  # of the destination: /24, or /48 in IPv6
        ("source_port", "i4"),
        ("port", "i4"),
        ("protocol", "i4"),
        ("seconds", "f4"),
        ("sent_packets", "f4"),
        ("reply_packets", "f4"),
        ("sent_bytes", "f4"),
        ("reply_bytes", "f4"),
        ("outcome", "u1"),
        ("midstream", "?"),
        ("one_way", "?"),  # multicast, broadcast or an ICMP error, which nobody need answer
    ],
    align=True,
)
# The fields that are features of the connection view, under their names there.
VIEW_FIELDS = {
    f"conn_{name}": name
    for name in (
        *("port", "protocol", "seconds", "sent_packets", "reply_packets", "sent_bytes", "reply_bytes"),
        *("outcome", "midstream"),
    )
}
ROLE_PORTS: dict[str, list[int]] = read_settings(Path(__file__).with_name("ports.toml"))
_ROLES = np.zeros(1 << 16, np.uint8)
ROLES = {name: code for code, name in enumerate(ROLE_PORTS, 1)}
for _name, _ports in ROLE_PORTS.items():
    _ROLES[_ports] = ROLES[_name]
# Errors, and in IPv6 the messages about groups, routers and neighbours.
_ICMP_ERRORS, _ICMPV6_UNASKED = (3, 4, 5, 11, 12), (1, 2, 3, 4, *range(130, 138), 143)
_FIRST_HIGH_PORT, _FIRST_EPHEMERAL_PORT = 1024, 32768


def has_addresses_and_times(flows: Flows) -> bool:
    """Whether most of these flows say who talked to whom, and when."""
    ends = flows.endpoints
    if "src_ip" not in ends or "dst_ip" not in ends:
        return False
    return all(
        2 * cells.count() >= len(flows) for cells in (ends["src_ip"], ends["dst_ip"], flows.tags["time"])
    )


def events_of(flows: Flows, view: pl.DataFrame | None = None) -> np.ndarray:
    """An `EVENT` for each flow. `view` saves computing the flows' connection view again."""
    view, ends = view_features(flows) if view is None else view, flows.endpoints
    events = np.zeros(len(flows), EVENT)
    for feature, name in VIEW_FIELDS.items():
        values = np.nan_to_num(view[feature].to_numpy())
        events[name] = values.clip(0, 65535) if name in ("port", "protocol") else values
    events["time"] = flows.tags["time"].to_physical().to_numpy() / 1e6
    if "src_port" in ends:
        events["source_port"] = ends["src_port"].fill_null(0).to_numpy().clip(0, 65535) * (events["port"] > 0)
    if "src_ip" in ends and "dst_ip" in ends:
        sources, places = _distinct(ends["src_ip"])
        events["source"] = address_keys(sources)[places]
        destinations, places = _distinct(ends["dst_ip"])
        keys = address_keys(destinations)
        subnets, groups = _neighbourhoods(destinations, keys)
        events["destination"], events["subnet"], events["one_way"] = (
            keys[places],
            subnets[places],
            groups[places],
        )
        events["one_way"] &= events["protocol"] != TCP
    if "icmp_type" in ends:
        kind = ends["icmp_type"].fill_null(0).to_numpy()
        events["one_way"] |= (events["protocol"] == PROTOCOLS["icmp"]) & np.isin(kind, _ICMP_ERRORS)
        events["one_way"] |= (events["protocol"] == PROTOCOLS["icmpv6"]) & np.isin(kind, _ICMPV6_UNASKED)
    return events


def port_roles(ports: np.ndarray) -> np.ndarray:
    return _ROLES[ports]


def are_probes(events: np.ndarray) -> np.ndarray:
    """Flows that asked a host something and did no more: they failed, or carried nothing, or were pings.

    A server's late packets to its clients, which a meter takes for new flows, are none.
    """
    is_tcp, source_port = events["protocol"] == TCP, events["source_port"]
    is_empty = (events["sent_bytes"] == 0) & (events["reply_bytes"] == 0)
    fruitless = (events["outcome"] != ANSWERED) | is_empty | ~(is_tcp | (events["protocol"] == UDP))
    from_server = (source_port > 0) & ((source_port < _FIRST_HIGH_PORT) | (port_roles(source_port) > 0))
    is_reply = from_server & (events["port"] >= _FIRST_HIGH_PORT) & (events["midstream"] | ~is_tcp)
    is_reply |= (
        events["midstream"] & (events["port"] >= _FIRST_EPHEMERAL_PORT) & (source_port < events["port"])
    )
    # Nor is the rest of a connection in which both sides take part, such as its keep-alives.
    goes_on = events["midstream"] & (events["outcome"] == ANSWERED)
    return fruitless & ~(is_reply | goes_on | events["one_way"])


def service_keys(events: np.ndarray, host: str = "destination") -> np.ndarray:
    """A key for each flow's protocol and port, together with the field `host`."""
    return mixed(
        events[host] ^ (events["protocol"].astype(np.uint64) << 16 | events["port"].astype(np.uint64))
    )


def channel_keys(events: np.ndarray) -> np.ndarray:
    """A channel is one source's flows to one service."""
    return mixed(service_keys(events) + events["source"])


def _distinct(addresses: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct addresses, which are far fewer to read, and each row's place among them."""
    distinct = addresses.drop_nulls().unique()
    places = addresses.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32).fill_null(len(distinct))
    return distinct.extend_constant(None, 1), places.to_numpy()


def _neighbourhoods(addresses: pl.Series, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each address's subnet as a key, and whether it stands for a group. A name is its own subnet."""
    numbers, half = address_numbers(addresses).fill_null(0), pl.Series([1 << 64], dtype=pl.UInt128)
    high, low = (part.cast(pl.UInt64).to_numpy() for part in (numbers // half, numbers % half))
    is_four = (high == 0) & (low >> 32 == 0xFFFF)
    subnets = np.where(is_four, mixed(low >> 8), np.where(high > 0, mixed(~(high >> 16)), keys))
    return subnets, np.where(is_four, (low >> 28 & 15 == 14) | (low & 255 == 255), high >> 56 == 0xFF)
