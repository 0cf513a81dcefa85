"""Which capture files are pieces of one recording, as tcpdump and dumpcap rotate them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from nidsmith.errors import InputError
from nidsmith.io.captures.unpacking import is_capture
from nidsmith.io.streams import opened
from nidsmith.io.text.unpack import unpacked

# Network cards with several queues stamp packets slightly out of order.
OVERLAP_US = 10_000
# After a longer pause the meter remembers no flow.
PAUSE_US = 600_000_000
# How far back to look for a piece that was named after its sequel.
LONGEST_PIECE_US = 25 * 3600 * 10**6


def rotations(items: Sequence[Any], ends: MutableMapping[Any, int | None]) -> Iterator[Iterator[Any]]:
    """Each item once: captures whose times run on together and by time, and else all in the given order.

    `ends` holds `last_time` by item. A caller that fills it as it reads each piece spares a second reading.
    """
    starts = [_first_time(item) if len(items) > 1 else None for item in items]
    waiting = sorted((start, index) for index, start in enumerate(starts) if start is not None)
    taken = set()

    def nearest(index: int, candidates: Sequence[tuple[int, int]]) -> int | None:
        own = _series(items[index])
        alike = (other for _, other in candidates if _series(items[other]) == own)
        return next(alike, candidates[0][1]) if candidates else None

    def between(earliest: int, latest: int) -> list[tuple[int, int]]:
        return waiting[bisect_left(waiting, (earliest, 0)) : bisect_right(waiting, (latest, len(items)))]

    def sequel(index: int) -> int | None:
        item, start = items[index], starts[index]
        if start is None:
            return None
        end = ends[item] if item in ends else ends.setdefault(item, last_time(item))
        return (
            None if end is None else nearest(index, between(max(end - OVERLAP_US, start + 1), end + PAUSE_US))
        )

    def opening(index: int) -> int:
        while (start := starts[index]) is not None:
            earlier = nearest(index, between(start - LONGEST_PIECE_US, start - 1)[::-1])
            if earlier is None or sequel(earlier) != index:
                break
            index = earlier
        return index

    def pieces(index: int | None) -> Iterator[Any]:
        while index is not None:
            taken.add(index)
            if (start := starts[index]) is not None:
                del waiting[bisect_left(waiting, (start, index))]
            yield items[index]
            index = sequel(index) if waiting else None

    for index in range(len(items)):
        while index not in taken:
            yield pieces(opening(index))


def last_time(item: Any) -> int | None:
    """None unless the item is a whole capture file."""
    return _time(item, first=False)


def _first_time(item: Any) -> int | None:
    return _time(item, first=True)


def _time(item: Any, first: bool) -> int | None:
    if not is_capture(item):
        return None
    # Imported late, since tables need no compiled meter.
    from nidsmith.capture.container import FrameFinder

    container = FrameFinder(str(item))
    try:
        with opened(item) as file:
            content = unpacked(file, str(item))
            while container.damaged_at is None and (chunk := content.read(1 << (12 if first else 19))):
                for _, frames in container.feed(chunk):
                    if first:
                        return int(frames["time"][0])
    except InputError:
        return None
    return container.time if container.is_between_packets and not first else None


def _series(path: Any) -> tuple[Path, str]:
    """Tells the files of two sensors apart, such as eth0-1200.pcap and eth1-1200.pcap."""
    return Path(path).parent, re.sub(r"(?<![a-z\d])\d.*|\d+\D*$", "", Path(path).name.lower())
