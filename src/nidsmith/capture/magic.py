"""Telling captures from other input, without loading the meter."""

import gzip
import zlib
from pathlib import Path

from nidsmith.files import PathLike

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


def is_capture(path: PathLike) -> bool:
    """Whether `path` is a regular pcap or pcapng file, gzipped or not. The name plays no part."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            packed = file.peek(2).startswith(GZIP)
            return starts_capture((gzip.GzipFile(fileobj=file) if packed else file).read(4))
    except (OSError, EOFError, zlib.error):
        return False
