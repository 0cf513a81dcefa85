"""Driving the meter from a stream of bytes."""

import gzip
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from nidsmith.capture.meter import Meter
from nidsmith.table.flows import Flows


def meter_chunks(meter: Meter, chunks: Iterable[bytes], live: bool = False) -> Iterator[Flows | None]:
    """The flows of a capture, in at least one batch. The last has the notes.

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
    yield replace(meter.take(), notes=meter.account.notes)
