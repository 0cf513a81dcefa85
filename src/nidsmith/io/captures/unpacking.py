"""The bytes of a capture, which may be compressed, and of which a damaged one gives all that it can."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from nidsmith.capture.magic import starts_capture
from nidsmith.io.arrivals import as_stream
from nidsmith.io.streams import is_path
from nidsmith.io.text.unpack import DAMAGE, UNPACKERS

# Small enough to stay in the processor's cache between reading and metering.
CHUNK_BYTES = 1 << 19


def is_capture(item: Any) -> bool:
    """Whether this names a regular pcap or pcapng file. The name plays no part."""
    try:
        if not (is_path(item) and Path(item).is_file()):
            return False
        with Path(item).open("rb") as file:
            return starts_capture(next(unpacked_chunks(chunks_of(file, 4096), [], 4), b""))
    except OSError:
        return False


def chunks_of(file: Any, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    return iter(partial(getattr(file, "read1", file.read), size), b"")


def unpacked_chunks(chunks: Iterator[bytes], faults: list[str], size: int = CHUNK_BYTES) -> Iterator[bytes]:
    """If the compressed data breaks off, the chunks end there and `faults` is told why."""
    head = next(filter(None, chunks), b"")
    # A pipe may hand over less than the magic number first.
    unpack = next(
        (unpack for magic, unpack in UNPACKERS.items() if magic.startswith(head[: len(magic)])), None
    )
    if not head or unpack is None:
        yield from chain([head], chunks)
        return
    try:
        yield from chunks_of(unpack(as_stream(chain([head], chunks))), size)
    except EOFError:
        faults.append("is cut off in the middle of its compressed data")
    except DAMAGE as error:
        faults.append(f"has damaged compressed data ({error})")
