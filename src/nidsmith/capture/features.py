"""From the running sums of closed flows to Flows."""

import socket

import numpy as np
import polars as pl

from nidsmith.capture.decode import TCP
from nidsmith.capture.profiles import Profile
from nidsmith.capture.tally import (
    ACK,
    ACTIVE,
    COUNT,
    CWR,
    ECE,
    FIN,
    GAP,
    IDLE,
    LENGTH,
    PSH,
    RST,
    SIDE_GAP,
    SYN,
    URG,
)
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.endpoints import ENDPOINTS
from nidsmith.table.flows import Flows, make_tags

Columns = dict[str, np.ndarray]
SIDES = ("fwd", "bwd")
FLAGS = {"fin": FIN, "syn": SYN, "rst": RST, "psh": PSH, "ack": ACK, "urg": URG, "cwr": CWR, "ece": ECE}
# The flag that the 2017 meter wrote under each heading.
FLAGS_2017 = {"fin": RST, "syn": PSH, "rst": ECE, "psh": SYN, "ack": ACK, "urg": FIN, "cwr": URG, "ece": CWR}


def packet_counts(flows: np.ndarray) -> np.ndarray:
    return flows["series"][:, LENGTH : LENGTH + 2, COUNT].sum(axis=1)


def describe(flows: np.ndarray, profile: Profile, first_id: int, source: str) -> Flows:
    """The result shares no memory with `flows`, which the table fills again."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _measure(flows, profile.is_original)
    values |= {name: _whole(flows[name]) for name in ("src_port", "dst_port", "protocol")}
    schema, ends = builtin_schema(profile.meter), _endpoints(flows)
    tags = make_tags(len(flows), times=_times(flows, "start"))
    cells = ends.to_dict() | values | {"": np.arange(len(flows)) + first_id, "@start": tags["time"]}
    passed = (column for column in profile.layout.columns if column.role in ("identifier", "time"))
    return Flows(
        schema,
        pl.DataFrame({name: values[name] for name in schema.names}),
        tags,
        extras=pl.DataFrame({column.heading: cells[column.name] for column in passed}),
        layout=profile.layout,
        source=source,
        endpoints=ends,
    )


def _whole(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.where(bottom > 0, top / bottom, 0.0)


def _summary(name: str, series: np.ndarray) -> Columns:
    count, total, squares, least, most = series
    variance = _ratio(squares, count - 1)
    return {
        f"{name}_total": _whole(total),
        f"{name}_mean": _ratio(total, count),
        f"{name}_variance": variance,
        f"{name}_std": np.sqrt(variance),
        f"{name}_min": _whole(least),
        f"{name}_max": _whole(most),
    }


def _pooled(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The sums of two series taken together (Chan's formula)."""
    (count, total, squares, least, most), (count2, total2, squares2, least2, most2) = one, other
    between = _ratio((total * count2 - total2 * count) ** 2, count * count2 * (count + count2))
    lowest = np.minimum(np.where(count > 0, least, np.inf), np.where(count2 > 0, least2, np.inf))
    return np.array(
        [count + count2, total + total2, squares + squares2 + between, lowest, np.maximum(most, most2)]
    )


def _measure(flows: np.ndarray, original: bool) -> Columns:
    series = np.ascontiguousarray(flows["series"].transpose(1, 2, 0))
    lengths = _pooled(series[LENGTH], series[LENGTH + 1])
    packets, payload = lengths[:2]
    if original:
        first = flows["first_payload"].astype(float)
        lengths = _pooled(lengths, np.array([np.ones_like(first), first, np.zeros_like(first), first, first]))
    values = _summary("length", lengths) | _summary("iat", series[GAP])
    values |= _summary("active", series[ACTIVE]) | _summary("idle", series[IDLE])
    values["duration"] = flows["last"] - flows["start"]
    seconds = values["duration"] / 1e6
    for side, name in enumerate(SIDES):
        values |= _summary(f"{name}_length", series[LENGTH + side])
        values |= _summary(f"{name}_iat", series[SIDE_GAP + side])
        values[f"{name}_packets"] = _whole(series[LENGTH + side, COUNT])
        values[f"{name}_bytes"] = values[f"{name}_length_total"]
        values[f"{name}_segment_mean"] = values[f"{name}_length_mean"]
        values[f"{name}_packets_per_s"] = _ratio(values[f"{name}_packets"], seconds)
        values[f"{name}_header_bytes"] = _whole(flows["header_bytes"][:, side])
        values[f"{name}_init_window"] = _whole(flows["window"][:, side])
    rate = np.divide if original else _ratio
    values["bytes_per_s"], values["packets_per_s"] = rate(payload, seconds), rate(packets, seconds)
    values["packet_size_mean"] = lengths[1] / packets
    values["fwd_data_packets"] = _whole(flows["data_packets"])
    values["fwd_header_min"] = _whole(flows["header_min"])
    return values | (_as_in_2017 if original else _as_corrected)(flows, values)


def _as_corrected(flows: np.ndarray, values: Columns) -> Columns:
    seen = np.ascontiguousarray(flows["flags"].transpose(2, 1, 0), dtype=np.int64)
    flags = {name: seen[bit.bit_length() - 1] for name, bit in FLAGS.items()}
    packets = values["fwd_packets"] + values["bwd_packets"]
    added = {f"{name}_flags": counts[0] + counts[1] for name, counts in flags.items()}
    for side, name in enumerate(SIDES):
        added |= {f"{name}_{flag}": flags[flag][side] for flag in ("psh", "urg", "rst")}
        bulks, bulk_bytes = np.maximum(_whole(flows["bulks"][:, side]), 1), flows["bulk_bytes"][:, side]
        added[f"{name}_bulk_bytes"] = bulk_bytes // bulks
        added[f"{name}_bulk_packets"] = flows["bulk_packets"][:, side] // bulks
        added[f"{name}_bulk_rate"] = _whole(_ratio(bulk_bytes, flows["bulk_time"][:, side] / 1e6))
        # In the corrected set every packet counts as a subflow of its own.
        added[f"subflow_{name}_packets"] = values[f"{name}_packets"] // packets
        added[f"subflow_{name}_bytes"] = values[f"{name}_bytes"] // packets
    icmp = _whole(flows["icmp"])
    return added | {
        "down_up_ratio": _ratio(values["bwd_packets"], values["fwd_packets"]),
        "icmp_type": icmp >> 8,
        "icmp_code": np.where(icmp < 0, -1, icmp & 255),
        "tcp_flow_time": np.where(flows["protocol"] == TCP, flows["last"] - flows["connection_start"], 0),
    }


def _as_in_2017(flows: np.ndarray, values: Columns) -> Columns:
    """That meter took flags, bulks and subflows from the first packet alone."""
    first, zero = flows["first_flags"].copy(), np.zeros(len(flows), np.int64)
    added = {f"{name}_flags": _whole(first & bit != 0) for name, bit in FLAGS_2017.items()}
    for name in SIDES:
        added |= {f"{name}_bulk_{what}": zero for what in ("bytes", "packets", "rate")}
        added |= {f"subflow_{name}_{what}": values[f"{name}_{what}"] for what in ("bytes", "packets")}
    return added | {
        "fwd_psh": _whole(first & PSH != 0),
        "fwd_urg": _whole(first & URG != 0),
        "bwd_psh": zero,
        "bwd_urg": zero,
        "down_up_ratio": values["bwd_packets"] // values["fwd_packets"],
    }


def _times(flows: np.ndarray, field: str) -> pl.Series:
    """A flow that ends in the first instant of 1970 has packets without times."""
    return pl.Series(flows[field].astype("datetime64[us]")).scatter(np.flatnonzero(flows["last"] == 0), None)


def _endpoints(flows: np.ndarray) -> pl.DataFrame:
    ends = {f"{end}_ip": _addresses(flows, end) for end in ("src", "dst")}
    ends |= {
        name: pl.Series(flows[name].copy(), dtype=ENDPOINTS[name])
        for name in ("src_port", "dst_port", "protocol")
    }
    icmp = pl.Series(flows["icmp"].copy()).replace(-1, None)
    return pl.DataFrame(ends).with_columns(
        flow_id=pl.concat_str(pl.all(), separator="-"),
        icmp_type=icmp // 256,
        icmp_code=icmp % 256,
        oriented=flows["oriented"] != 0,
        end=_times(flows, "last"),
    )


def _addresses(flows: np.ndarray, end: str) -> pl.Series:
    """Each distinct address is spelt once: most traffic is between few hosts."""
    low, is_six = flows[f"{end}_low"], flows["version"] == 6
    distinct, indices = np.unique(np.where(is_six, 0, low), return_inverse=True)
    spelt = pl.select(
        pl.concat_str((pl.lit(distinct >> shift & 255) for shift in (24, 16, 8, 0)), separator=".")
    ).to_series()
    if is_six.any():
        halves = np.column_stack([flows[f"{end}_high"][is_six], low[is_six]]).astype(">i8")
        distinct, among_six = np.unique(halves.view("V16").ravel(), return_inverse=True)
        indices[is_six] = len(spelt) + among_six
        spelt.append(pl.Series([socket.inet_ntop(socket.AF_INET6, address) for address in distinct.tolist()]))
    return spelt.gather(indices)
