import random

import numpy as np
import polars as pl
import pytest
from capture.frames import ACK, EPOCH, FIN, PSH, RST, SYN, Packet, framed, metered, pcap, pcapng
from capture.reference import reference_flows
from polars.testing import assert_frame_equal

from nidsmith.capture.meter import Meter
from nidsmith.capture.profiles import PROFILES
from nidsmith.schema.builtin import builtin_schema

SECOND = 10**6


def unruly_traffic(seed, count=3000):
    """Few conversations, any flags, and gaps on both sides of every limit."""
    rng = random.Random(seed)
    hosts = [("10.0.0.1", "10.0.0.2"), ("2001:db8::1", "fe80::2"), ("10.0.0.1", "10.0.0.1")]
    talks = [
        Packet(src=src, dst=dst, src_port=port, protocol=protocol)
        for src, dst in hosts
        for port, protocol in [(1000, 6), (1001, 6), (1000, 17)]
    ] + [Packet(protocol=1), Packet(protocol=47)]
    gaps = [
        0,
        1,
        900,
        20_000,
        70 * SECOND,
        SECOND,
        SECOND + 1,
        5 * SECOND,
        5 * SECOND + 1,
        120 * SECOND,
        490 * SECOND,
    ]
    flags = [ACK, PSH | ACK, FIN | ACK, RST, SYN, SYN | ACK, None]
    time, talk = EPOCH, talks[0]
    for _ in range(count):
        time += rng.choices(gaps, [40, 60, 150, 10, 3, 5, 5, 3, 3, 2, 1])[0]
        talk = rng.choice(talks) if rng.random() < 0.1 else talk.reply() if rng.random() < 0.3 else talk
        yield talk._replace(
            time=time,
            flags=rng.choices(flags, [40, 20, 8, 1, 3, 2, 1])[0] or rng.randrange(256),
            payload=rng.choice([0, 3, rng.randrange(300)]),
            header=rng.choice([20, 24, 32]),
            window=rng.randrange(65536),
        )


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("seed", range(4))
def test_every_feature_agrees_with_the_plain_reference(profile, seed):
    packets = list(unruly_traffic(seed))
    flows, account = metered(pcap(framed(packets)), profile)
    keys = [
        "time",
        "src_ip",
        "dst_ip",
        "src_port",
        "dst_port",
        "protocol",
        "duration",
        "fwd_packets",
        "fwd_init_window",
    ]
    names = list(dict.fromkeys([*keys, *builtin_schema(PROFILES[profile].meter).names]))
    found = flows.with_columns(pl.col("time").dt.epoch("us")).select(names)
    expected = pl.DataFrame(reference_flows(packets, profile == "cic2017"), infer_schema_length=None)
    order = [*keys, "bwd_init_window"]
    assert_frame_equal(
        found.sort(order), expected.select(names).sort(order), check_dtypes=False, rel_tol=1e-9
    )
    assert account.packets == len(packets) == account.packets_in_flows + sum(account.skipped.values())


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("chunk", [1, 7, 64, 1501])
def test_chunk_size_changes_nothing(container, chunk):
    content = container(framed(unruly_traffic(9, 200)))
    (whole, account), (pieces, same_account) = metered(content), metered(content, chunk=chunk)
    assert_frame_equal(whole, pieces, check_exact=True)
    assert account == same_account


def test_many_flows_pass_through_full_batches_in_order():
    packets = [Packet(EPOCH + port, src_port=port, flags=RST) for port in range(1, 40_001)]
    flows, _ = metered(pcap(framed(packets)))
    assert flows["src_port"].to_list() == list(range(1, 40_001))


def test_a_full_table_closes_the_oldest_flows_and_counts_them():
    packets = [Packet(EPOCH + port, src_port=port) for port in [*range(1, 101), 100, 1]]
    flows, account = metered(pcap(framed(packets)), capacity=10)
    assert flows["src_port"].to_list() == [*range(1, 101), 1]
    assert (account.evicted, account.packets_in_flows) == (91, 102)
    assert "91 flows closed early" in account.warnings[0]


def test_only_the_2017_profile_lets_time_run_backwards():
    content = pcap(framed([Packet(EPOCH + 10), Packet(EPOCH + 9)]))
    assert metered(content)[0]["duration"].to_list() == [0]
    assert metered(content, "cic2017")[0]["duration"].to_list() == [-1]


def test_a_clock_that_is_set_back_starts_new_flows():
    earlier = EPOCH - 3600 * SECOND
    flows, _ = metered(pcap(framed([Packet(), Packet(EPOCH + 5), Packet(earlier), Packet(earlier + 7)])))
    assert flows["duration"].to_list() == [5, 7]


def test_waiting_closes_flows_without_another_packet():
    meter = Meter(PROFILES["corrected"])
    list(meter.feed(pcap(framed([Packet(src_port=1), Packet(src_port=2, flags=RST)]))))
    closed = []
    for seconds in (0.01, 0.03, 119, 121):
        list(meter.wait(seconds))
        closed.append(meter.take().endpoints["src_port"].to_list())
    assert closed == [[], [2], [], [1]]


def test_small_deviations_of_long_gaps_are_not_rounded_away():
    times = np.cumsum([EPOCH, 39_000_001, 39_000_002, 39_000_003])
    flows, _ = metered(pcap(framed([Packet(int(time)) for time in times])))
    assert flows["iat_std"][0] == pytest.approx(1, rel=1e-12)
