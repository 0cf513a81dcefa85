"""Telling captures from other input, without loading the meter."""

import zlib

HEAD_BYTES = 4096
GZIP = b"\x1f\x8b"
PCAPNG = b"\n\r\r\n"
# The first four bytes of a pcap file give its byte order and its clock's ticks per second.
PCAP = {
    b"\xd4\xc3\xb2\xa1": ("<", 10**6),
    b"\xa1\xb2\xc3\xd4": (">", 10**6),
    b"\x4d\x3c\xb2\xa1": ("<", 10**9),
    b"\xa1\xb2\x3c\x4d": (">", 10**9),
}


def starts_capture(head: bytes) -> bool:
    return head[:4] == PCAPNG or head[:4] in PCAP


def unpacked_start(head: bytes) -> bytes:
    """Up to four bytes from the start of a stream, unpacked if it is gzipped."""
    try:
        return zlib.decompressobj(wbits=31).decompress(head, 4) if head.startswith(GZIP) else head[:4]
    except zlib.error:
        return head[:4]
