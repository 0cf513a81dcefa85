"""Driving the meter from a stream of bytes."""

import time
from collections.abc import Iterable, Iterator

from nidsmith.capture.meter import Meter
from nidsmith.table.flows import Flows

# A pipe whose packets' times pass faster than this many times the wall clock carries a recording.
# Unless it stalls, it is not hurried, and so gives the flows that the file would.
_FASTEST_LIVE_PACE = 2
_JITTER_SECONDS = 0.02


def meter_chunks(meter: Meter, chunks: Iterable[bytes], live: bool) -> Iterator[Flows | None]:
    """Feed one file to the meter.

    With `live`, each chunk is answered with the flows that have closed, or None. An empty chunk says that
    nothing has arrived, and flows then close by the wall clock.
    """
    last_arrival, is_paced = time.monotonic(), False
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
