"""Which flow a packet joins when it is late, has a wrong time, or lies in the next file."""

import bz2
import gzip
import io
import lzma
import os
import threading
from compression import zstd

import polars as pl
import pytest
from capture.frames import ACK, EPOCH, FIN, RST, SYN, Packet, framed, metered, pcap
from capture.test_meter import SECOND, unruly_traffic
from polars.testing import assert_frame_equal

import nidsmith
from nidsmith.capture.meter import Meter
from nidsmith.capture.profiles import PROFILES
from nidsmith.io.load import ReadOptions, stream_flows
from nidsmith.monitor.community_id import community_ids
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.flows import concat
from nidsmith.table.layout import Layout

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
CLIENT = Packet()
SERVER = CLIENT.reply()
OPENING = [
    CLIENT._replace(flags=SYN),
    SERVER._replace(time=EPOCH + 10, flags=SYN | ACK),
    CLIENT._replace(time=EPOCH + 20),
]
RESET = [*OPENING, CLIENT._replace(time=EPOCH + 30, flags=RST)]


@pytest.mark.parametrize("pause", [0.03, 5, 119])
@pytest.mark.parametrize("payload", [0, 700])
def test_packets_after_a_reset_stay_in_their_flow(pause, payload):
    late = SERVER._replace(time=EPOCH + int(pause * SECOND), flags=FIN | ACK, payload=payload)
    flows, _ = metered(pcap(framed([*RESET, late])))
    assert flows.select("src_ip", "bwd_packets", "bwd_bytes").rows() == [(CLIENT.src, 2, payload)]


def test_once_the_row_is_out_a_late_packet_is_counted_and_payload_keeps_the_direction():
    meter = Meter(PROFILES["corrected"])
    parts = [*meter.feed(pcap(framed(RESET))), *meter.wait(0.03), meter.take()]
    assert len(parts[-1]) == 1
    late = [
        SERVER._replace(time=EPOCH + SECOND, flags=RST),
        SERVER._replace(time=EPOCH + 2 * SECOND, payload=9),
    ]
    sequel = concat([*meter.feed(pcap(framed(late))[24:]), *meter.finish()])
    assert sequel.endpoints.select("src_ip", "oriented").rows() == [(CLIENT.src, True)]
    assert sequel.features.select("bwd_packets", "bwd_bytes").rows() == [(1, 9)]
    assert list(meter.account.skipped.values()) == [1]


def test_a_recording_through_a_pipe_gives_the_flows_of_the_file():
    content, schema = pcap(framed(unruly_traffic(3, 100))), builtin_schema("cic-corrected")
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(content[:4096])
    with os.fdopen(reading, "rb", 0) as source:
        piped = concat(list(stream_flows(source, like=schema, stop=threading.Event())))
    assert_frame_equal(piped.features, nidsmith.read_flows(io.BytesIO(content[:4096])).features)


@pytest.mark.parametrize(
    ("first", "oriented"),
    [
        (OPENING[0], True),
        (OPENING[1], True),
        (SERVER, False),
        (CLIENT._replace(protocol=17), True),
        (SERVER._replace(protocol=17), False),
    ],
)
def test_the_meter_says_whether_it_knows_who_began(first, oriented):
    assert metered(pcap(framed([first])))[0]["oriented"].to_list() == [oriented]


def test_another_kind_of_icmp_message_starts_a_flow():
    kinds = [(8, 0), (0, 0), (3, 3), (3, 3)]
    flows, _ = metered(pcap(framed(Packet(EPOCH + n, protocol=1, icmp=kind) for n, kind in enumerate(kinds))))
    assert flows.select("icmp_type", "fwd_packets").rows() == [(8, 2), (3, 2)]


@pytest.mark.parametrize("profile", PROFILES)
def test_endpoints_tell_icmp_in_either_profile(profile):
    packets = [Packet(EPOCH + n, protocol=protocol, icmp=(3, 1)) for protocol in (1, 17) for n in (1, 2)]
    (flows, *_) = stream_flows(io.BytesIO(pcap(framed(packets))), meter=profile)
    assert flows.endpoints.select("icmp_type", "icmp_code").rows() == [
        (3, 1),
        (None, None),
    ]

    as_icmp = flows.endpoints.with_columns(protocol=pl.lit(1, pl.Int32))
    assert community_ids(flows.endpoints)[0] == community_ids(as_icmp)[0]


@pytest.mark.parametrize("wrong", [4 * 10**15, 5, EPOCH + 200 * SECOND])
@pytest.mark.parametrize("chunk", [50, 1 << 20])
def test_a_few_wrong_times_split_no_flow(wrong, chunk):
    packets = [Packet(wrong if n in (14, 15) else EPOCH + n, src_port=n % 3) for n in range(30)]
    flows, account = metered(pcap(framed(packets)), chunk=chunk)
    assert flows["fwd_packets"].to_list() == [10, 10, 10]
    assert (flows["duration"].max(), account.mistimed) == (27, 2)


def write_pieces(folder, names, packets):
    size = -(-len(packets) // len(names))
    for place, name in enumerate(names):
        content = pcap(framed(packets[place * size : (place + 1) * size]))
        (folder / name).write_bytes(PACKERS.get(name.rpartition(".")[2], bytes)(content))


def steady_traffic(host="10.0.0.1"):
    return [Packet(EPOCH + n * SECOND, host, n % 7, payload=n) for n in range(300)]


@pytest.mark.parametrize(
    "names",
    [
        ["a.pcap", "b.pcap.gz", "c.pcap.bz2", "d.pcap.xz", "e.pcap.zst"],
        [f"cap{n or ''}" for n in range(12)],
        ["ring2", "ring3", "ring0", "ring1"],
    ],
)
def test_rotated_files_are_one_recording(tmp_path, names):
    write_pieces(tmp_path, names, steady_traffic())
    whole, pieces = nidsmith.flows(io.BytesIO(pcap(framed(steady_traffic())))), nidsmith.flows(tmp_path)
    assert_frame_equal(pieces.table, whole.table)
    assert [account.packets for account in pieces.captures] == [300]
    assert len(nidsmith.read_flows(sorted(tmp_path.iterdir()))) == whole.flows


def test_the_files_of_two_sensors_stay_apart(tmp_path):
    for sensor in ("eth0", "eth1"):
        write_pieces(
            tmp_path,
            [f"{sensor}-{minute}.pcap" for minute in (1200, 1202)],
            steady_traffic(f"10.0.{sensor[-1]}.1"),
        )
    result = nidsmith.flows(sorted(tmp_path.iterdir(), key=lambda path: path.name[5:]))
    assert [account.capture.count("eth0") for account in result.captures] == [2, 0]
    assert result.table.group_by("Src IP").agg(pl.len())["len"].to_list() == [21, 21]


@pytest.mark.parametrize(("dataset", "header"), [("cic2017", 32), ("cic2018", 8)])
def test_a_model_gets_the_udp_header_length_of_its_dataset(dataset, header):
    packets = [Packet(header=32), *(Packet(EPOCH + n, protocol=17) for n in (1, 2))]
    options = ReadOptions(remembered=Layout(dataset))
    flows = nidsmith.read_flows(io.BytesIO(pcap(framed(packets))), options, builtin_schema("cic2017"))
    assert flows.features["fwd_header_min"].to_list() == [header]
