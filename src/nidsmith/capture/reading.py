"""Driving the meter from a stream of bytes."""

import gzip
import io
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import polars as pl

from nidsmith.capture.magic import GZIP
from nidsmith.capture.meter import Meter

# Small enough to stay in the processor's cache between reading and metering.
CHUNK_BYTES = 1 << 19


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    """The bytes as they come, unpacked if they are gzipped. The file stays open."""
    stream = io.BufferedReader(file)  # type: ignore[type-var]
    try:
        source = gzip.GzipFile(fileobj=stream) if stream.peek(1)[:1] == GZIP[:1] else stream
        while chunk := source.read1(CHUNK_BYTES):
            yield chunk
    finally:
        if not file.closed:
            stream.detach()


def meter_chunks(meter: Meter, chunks: Iterable[bytes], live: bool = False) -> Iterator[pl.DataFrame | None]:
    """The flows of a capture, in at least one frame.

    With `live`, each chunk is answered with the flows that have closed, or None. An empty chunk says that
    nothing has arrived, and flows then close by the wall clock.
    """
    fault, last_arrival = None, time.monotonic()
    try:
        for chunk in chunks:
            if chunk:
                last_arrival = time.monotonic()
            yield from meter.feed(chunk) if chunk else meter.wait(time.monotonic() - last_arrival)
            if live:
                yield meter.take() if meter.has_flows else None
            if meter.is_damaged:
                break
    except EOFError:
        fault = "is cut off in the middle of its compressed data"
    except (gzip.BadGzipFile, zlib.error) as error:
        fault = f"has damaged compressed data ({error})"
    yield from meter.finish(fault)
    yield meter.take()
