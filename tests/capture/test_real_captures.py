"""The meter against tshark, the Java meter's output, and the relations of the real datasets."""

import gzip
import shutil
import struct
import subprocess

import numpy as np
import polars as pl
import pytest
from capture.frames import metered, pcap

from nidsmith.capture.profiles import PROFILES
from nidsmith.io.columns.cic_layout import cic_layout
from nidsmith.io.load import read_flows
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.validity import violations
from nidsmith.table.arrays import to_array

TSHARK_FIELDS = ["frame.protocols", "tcp.len", "udp.length"]
# Columns of the 2017 profile that differ from the Java build of 2020, by cause. See docs/captures.md.
PADDING = ["bwd_bytes", "bwd_segment_mean", "bytes_per_s", "length_min"]
PADDING += [f"bwd_length_{what}" for what in ("max", "min", "mean", "std")]
PADDING_WITH_FIRST_TWICE = ["length_mean", "length_std", "length_variance", "packet_size_mean"]
FIRST_PACKET_ONLY = ["syn_flags", "psh_flags", "ack_flags"]
FIRST_PACKET_ONLY += [f"subflow_{side}_{what}" for side in ("fwd", "bwd") for what in ("packets", "bytes")]
BUGS_OF_2020 = [f"{spell}_{what}" for spell in ("active", "idle") for what in ("max", "min", "mean", "std")]
BUGS_OF_2020 += ["bwd_bulk_packets", "bwd_bulk_rate"]


def captures(real_data):
    return sorted(path for path in (real_data / "captures").iterdir() if path.suffix != ".csv")


def tshark_totals(path):
    """All packets, those with IP, and the payload bytes of the outermost TCP or UDP header."""
    fields = [word for field in TSHARK_FIELDS for word in ("-e", field)]
    command = ["tshark", "-n", "-r", path, "-T", "fields", "-E", "occurrence=f", *fields]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    with_ip = payload = 0
    for layers, tcp_length, udp_length in (line.split("\t") for line in lines):
        with_ip += bool({"ip", "ipv6"} & set(layers.split(":")))
        transport = next((name for name in layers.split(":") if name in ("tcp", "udp", "icmp", "icmpv6")), "")
        payload += int(tcp_length) if transport == "tcp" else int(udp_length) - 8 if transport == "udp" else 0
    return len(lines), with_ip, payload


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_totals_agree_with_tshark(real_data):
    found, expected = {}, {}
    for path in captures(real_data):
        flows, account = metered(path.read_bytes())
        totals = flows.select(
            pl.sum_horizontal("fwd_packets", "bwd_packets"), pl.sum_horizontal("fwd_bytes", "bwd_bytes")
        )
        found[path.name], expected[path.name] = (account.packets, *totals.sum().row(0)), tshark_totals(path)
    assert found == expected


def differing(real_data, content, profile):
    """The columns in which our flows differ from those of the Java meter."""
    java = pl.read_csv(real_data / "captures" / "slowloris.pcap_Flow.csv", infer_schema_length=None).drop(
        "Label"
    )
    # That build has the 2017 columns in the same order, less the repeated one.
    java.columns = list(dict.fromkeys(column.name for column in cic_layout("cic2017").columns))
    ours, theirs = (frame.sort("src_port", "duration") for frame in (metered(content, profile)[0], java))
    assert ours.height == 300
    assert ours["flow_id"].to_list() == theirs["flow_id"].to_list()
    return {name for name in builtin_schema("cic2017").names if not np.allclose(ours[name], theirs[name])}


def without_padding(content):
    frames, place = [], 24
    while place < len(content):
        seconds, fraction, size, _ = struct.unpack_from("<4I", content, place)
        frame = content[place + 16 : place + 16 + size]
        frames.append((seconds * 10**6 + fraction, frame[: 14 + int.from_bytes(frame[16:18])]))
        place += 16 + size
    return pcap(frames)


def test_columns_match_a_later_java_build_or_differ_for_a_known_cause(real_data):
    content = (real_data / "captures" / "slowloris.pcap").read_bytes()
    unpadded = {*FIRST_PACKET_ONLY, *BUGS_OF_2020}
    assert differing(real_data, content, "cic2017") == {*PADDING, *PADDING_WITH_FIRST_TWICE, *unpadded}
    assert differing(real_data, without_padding(content), "cic2017") == unpadded - {"subflow_bwd_bytes"}
    assert not differing(real_data, content, "corrected") & {*PADDING, *FIRST_PACKET_ONLY}


def test_every_feature_agrees_with_the_corrected_java_meter(real_data):
    keys, names = (
        ["src_ip", "src_port", "dst_ip", "dst_port", "time"],
        list(builtin_schema("cic-corrected").names),
    )
    matched, unmatched = 0, 0
    for path in (real_data / "networks" / "everyday-java").iterdir():
        capture = real_data / "networks" / "everyday" / path.name.replace(".csv", ".pcap")
        # That meter reads no IPv6, and knows three protocols.
        ours = metered(gzip.decompress(capture.read_bytes()))[0].filter(~pl.col("src_ip").str.contains(":"))
        ours = ours.with_columns(pl.col("protocol") * pl.col("protocol").is_in([1, 6, 17]))
        java = read_flows(path)
        theirs = java.features.hstack(java.endpoints[keys[:3]]).with_columns(java.tags["time"])
        both = ours.join(theirs.cast({"dst_port": pl.Int64}), on=keys, suffix="_java", coalesce=False)
        for name in names:
            # Its rates at zero duration are not numbers.
            rows = both.filter(pl.col(f"{name}_java").cast(float).is_finite())
            assert np.allclose(rows[name], rows[f"{name}_java"]), (path.name, name)
        matched, unmatched = matched + both.height, unmatched + ours.height + len(java) - 2 * both.height
    # It takes a SYN-ACK's sender for the client once (two rows), and makes one flow out of ARP packets.
    assert (matched, unmatched) == (389, 3)


@pytest.mark.parametrize("profile", PROFILES)
def test_flows_of_real_captures_obey_the_relations_of_the_dataset(real_data, profile):
    schema = builtin_schema(PROFILES[profile].meter)
    broken = {}
    for path in captures(real_data):
        flows, _ = metered(path.read_bytes(), profile)
        # Packets out of order give negative times in the 2017 profile, as they do in that dataset.
        flows = flows.filter(pl.col("iat_min") >= 0) if profile == "cic2017" else flows
        broken |= {
            (path.name, rule): int(rows.sum())
            for rule, rows in violations(schema, to_array(schema, flows)).items()
        }
    assert broken == {}
