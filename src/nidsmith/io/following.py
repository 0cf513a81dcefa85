"""The flows of files that grow and are rotated."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from nidsmith.errors import InputError
from nidsmith.io.arrivals import from_growing_file, from_pipe
from nidsmith.io.load import Data, Reader, ReadOptions, as_items
from nidsmith.io.streams import is_path, is_stream, name_of, opened
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows


def follow_flows(data: Data, options: ReadOptions, like: Schema, stop: Event) -> Iterator[Flows]:
    """From the start of each file, in turns, until `stop` is set."""
    turns = deque(_follow(item, Reader(options, like), stop) for item in as_items(data))
    while turns:
        with suppress(StopIteration):
            turn = turns.popleft()
            flows = next(turn)
            turns.append(turn)
            if flows is not None:
                yield flows


def _follow(item: Any, reader: Reader, stop: Event) -> Iterator[Flows | None]:
    if is_stream(item):
        with opened(item) as file:
            yield from reader.arrivals(name_of(item), from_pipe(file, stop), live=True)
    elif is_path(item) and Path(item).is_file():
        for chunks in from_growing_file(Path(item), stop):
            yield from reader.arrivals(name_of(item), chunks, live=True)
    else:
        what = name_of(item) if is_path(item) else "a table in memory"
        raise InputError(f"Cannot follow {what}: it is not an existing file. Name the log that grows.")
