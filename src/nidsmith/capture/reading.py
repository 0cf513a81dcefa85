"""Driving the meter from a stream of bytes."""

import gzip
import time
import zlib
from collections.abc import Generator, Iterable

from nidsmith.capture.meter import Meter
from nidsmith.table.flows import Flows

# A pipe whose packets' times pass faster than this many times the wall clock carries a recording.
# Unless it stalls, it is not hurried, and so gives the flows that the file would.
_FASTEST_LIVE_PACE = 2
_JITTER_SECONDS = 0.02


def meter_chunks(
    meter: Meter, chunks: Iterable[bytes], live: bool
) -> Generator[Flows | None, None, str | None]:
    """Feed one file to the meter. Returns why its bytes ended early, if they did.

    With `live`, each chunk is answered with the flows that have closed, or None. An empty chunk says that
    nothing has arrived, and flows then close by the wall clock.
    """
    last_arrival, is_paced = time.monotonic(), False
    try:
        for chunk in chunks:
            before, waited = meter.time, time.monotonic() - last_arrival
            if chunk:
                last_arrival = time.monotonic()
                yield from meter.feed(chunk)
                is_paced = (meter.time - before) / 1e6 <= _FASTEST_LIVE_PACE * waited + _JITTER_SECONDS
            if live:
                if is_paced or (not chunk and waited > _JITTER_SECONDS):
                    yield from meter.wait(0 if chunk else waited)
                yield meter.take() if meter.has_flows else None
            if meter.is_damaged:
                break
    except EOFError:
        return "is cut off in the middle of its compressed data"
    except (gzip.BadGzipFile, zlib.error) as error:
        return f"has damaged compressed data ({error})"
    return None
