import struct

import pytest
from capture.frames import EPOCH, Packet, block, datagram, ethernet, framed, metered, pcap, pcapng, segment
from polars.testing import assert_frame_equal

from nidsmith.errors import InputError

FOUR, SIX = Packet(payload=100), Packet(src="2001:db8::1", dst="2001:db8::2", payload=100)
TALK = framed(
    [FOUR, FOUR.reply(time=EPOCH + 1234), SIX._replace(time=EPOCH + 2000), SIX.reply(time=EPOCH + 2500)]
)
WRAPPINGS = {
    "vlan": (1, lambda ip: ethernet(ip, b"\x81\x00\0\1")),
    "qinq": (1, lambda ip: ethernet(ip, b"\x88\xa8\0\1\x81\x00\0\2")),
    "mpls": (1, lambda ip: bytes(12) + b"\x88\x47\0\1\0\x40\0\2\1\x40" + ip),
    "pppoe": (1, lambda ip: bytes(12) + b"\x88\x64\x11\0\0\1\0\0\0\x21" + ip),
    "snap": (1, lambda ip: ethernet(ip, b"\0\x94\xaa\xaa\3\0\0\0")),
    "tunnel": (1, lambda ip: ethernet(datagram(Packet(src="1.1.1.1"), ip, 41 if ip[0] >> 4 == 6 else 4))),
    "sll": (113, lambda ip: bytes(2) + ethernet(ip)),
    "sll2": (276, lambda ip: ethernet(ip)[12:14] + bytes(18) + ip),
    "raw": (101, lambda ip: ip),
    "null": (0, lambda ip: b"\2\0\0\0" + ip),
    "loop": (108, lambda ip: b"\0\0\0\x18" + ip),
}


def rows(frames, *names, **options):
    return metered(pcap([(EPOCH, frame) for frame in frames], **options))[0].select(names).rows()


@pytest.mark.parametrize(
    "content",
    [
        pcap(TALK, order=">"),
        pcap(TALK, nanoseconds=True),
        pcap(TALK, order=">", nanoseconds=True),
        pcap(TALK, snap=74),
        pcapng(TALK),
        pcapng(TALK, order=">"),
        pcapng(TALK[:1]) + pcapng(TALK[1:], order=">"),
    ],
    ids=["big", "nano", "big nano", "snapped", "pcapng", "big pcapng", "two sections"],
)
def test_containers_give_the_same_flows(content):
    assert_frame_equal(metered(content)[0], metered(pcap(TALK))[0])


@pytest.mark.parametrize("packet", [FOUR, SIX], ids=["ip4", "ip6"])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_link_layers(wrapping, packet):
    link, wrap = WRAPPINGS[wrapping]
    assert rows([wrap(datagram(packet))], "src_ip", "dst_port", "fwd_bytes", link=link) == [
        (packet.src, 80, 100)
    ]


def test_simple_and_obsolete_packet_blocks():
    frame = TALK[0][1]
    simple = block(3, struct.pack("<I", len(frame)) + frame)
    obsolete = block(
        2, struct.pack("<HH4I", 0, 9, *divmod(EPOCH + 8, 1 << 32), len(frame), len(frame)) + frame
    )
    flows, _ = metered(pcapng(TALK[:1]) + simple + obsolete)
    assert flows.select("fwd_packets", "fwd_bytes", "duration").rows() == [(3, 300, 8)]


def test_a_capture_without_times_says_so():
    simple = b"".join(block(3, struct.pack("<I", len(frame)) + frame) for _, frame in TALK)
    flows, account = metered(pcapng([]) + simple)
    assert flows["time"].to_list() == flows["end"].to_list() == [None, None]
    assert "has no times," in account.warnings[0]


@pytest.mark.parametrize("declared", [0, 0x24000000], ids=["undeclared", "declared"])
def test_a_frame_checksum_is_no_padding(declared):
    frames = framed([Packet(payload=size) for size in (0, 5, 7, 200)])
    with_checksums = pcap([(time, frame + b"\xde\xad\xbe\xef") for time, frame in frames], 1 | declared)
    assert_frame_equal(metered(with_checksums, "cic2017")[0], metered(pcap(frames), "cic2017")[0])


def with_extension_headers():
    headers = b"\x33\1" + bytes(14) + b"\x3c\1" + bytes(10) + b"\6\0" + bytes(6)
    return ethernet(datagram(SIX, headers + segment(SIX), 0))


def test_ipv6_extension_headers_are_passed_over():
    assert rows([with_extension_headers()], "protocol", "fwd_bytes") == [(6, 100)]


def fragments_of(packet):
    packet = packet._replace(protocol=17)
    pieces = [(segment(packet)[:48], 0, 1), (segment(packet)[48:], 6, 0)]
    return [
        ethernet(datagram(packet, struct.pack(">BxHI", 17, offset << 3 | more, 7) + body, 44))
        if ":" in packet.src
        else ethernet(datagram(packet, body, fragment=more << 13 | offset))
        for body, offset, more in pieces
    ]


@pytest.mark.parametrize("packet", [FOUR, SIX], ids=["ip4", "ip6"])
def test_later_fragments_join_the_flow_of_the_first(packet):
    frames = fragments_of(packet)
    assert rows(frames * 2, "dst_port", "fwd_packets", "fwd_bytes") == [(80, 4, 100)]
    assert rows(frames, "dst_port", "fwd_packets", "fwd_bytes") == [(80, 2, 100)]
    assert rows(frames[::-1], "dst_port", "fwd_bytes") == [(0, 60), (80, 40)]


def test_an_offloaded_segment_takes_its_length_from_the_frame():
    frame = bytearray(ethernet(datagram(FOUR)) + bytes(70_000))
    frame[16:18] = b"\0\0"
    assert rows([bytes(frame)], "fwd_bytes") == [(70_100,)]


def test_each_skipped_packet_has_a_reason():
    arp, bad_version = bytes(12) + b"\x08\x06" + bytes(28), ethernet(b"\x55" + bytes(30))
    _, account = metered(pcap([(EPOCH, arp), (EPOCH, bad_version), TALK[0], TALK[2]], snap=60))
    assert account.skipped == {"not IP": 1, "headers cut off by the snap length": 1, "malformed headers": 1}
    assert (account.packets, account.packets_in_flows) == (4, 1)
    assert metered(pcap(TALK, link=127))[1].skipped == {"unsupported link type": 4}


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_a_cut_off_capture_yields_its_flows_and_a_message(container):
    flows, account = metered(container(TALK)[:-9])
    assert (flows.height, account.packets) == (2, 3)
    assert "cut off" in account.warnings[0]


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("rubbish", [b"\xff" * 64, bytes(64)], ids=["ones", "zeros"])
def test_damage_is_placed_and_ends_the_reading(container, rubbish):
    good = container(TALK)
    _, account = metered(good + rubbish + good[24:])
    assert (account.packets, account.fault) == (4, f"is damaged at byte {len(good):,}")


@pytest.mark.parametrize("content", [b"", b"ts,uid\n" * 9, pcap([])[:10]])
def test_what_is_no_capture_is_refused(content):
    with pytest.raises(InputError, match="capture"):
        metered(content)
