"""Any input as a stream of Flows: captures, flow files, frames, pipes and growing files."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from nidsmith.capture.magic import GZIP, HEAD_BYTES, is_capture, starts_capture, unpacked_start
from nidsmith.capture.profiles import profile_named
from nidsmith.errors import InputError
from nidsmith.io.arrivals import READ_BYTES, as_stream, from_growing_file, from_pipe
from nidsmith.io.captures import captures_in, is_path, is_pipe, is_stream, name_of, opened, profile_for
from nidsmith.io.live import FrameReader, LineReader
from nidsmith.io.load import NO_OPTIONS, Data, as_items, stream_flows
from nidsmith.io.options import ReadOptions
from nidsmith.io.sources import sources_of
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows

# zstd, zip and Parquet, which have no lines to follow.
_BINARY_STARTS = (GZIP, b"\x28\xb5\x2f\xfd", b"PK\3\4", b"PAR1")


def stream_input(
    data: Data,
    options: ReadOptions = NO_OPTIONS,
    like: Schema | None = None,
    meter: str = "corrected",
    stop: threading.Event | None = None,
) -> Iterator[Flows]:
    """`stream_flows`, for captures too. They are metered as `like` was, or else by the profile `meter`.

    Given `stop` and `like`, pipes are live: flows come as soon as they close, until the event is set.
    """
    items = input_items(data)
    if not items:
        raise InputError("No input was given. Name a capture, a flow file or a folder.")
    for is_table, group in groupby(items, _is_table):
        if is_table:
            parts = stream_flows(list(group), options, like)
        else:
            parts = chain.from_iterable(_read_item(item, options, like, meter, stop) for item in group)
        for flows in parts:
            like = like or flows.schema
            yield flows


def follow_input(data: Data, options: ReadOptions, like: Schema, stop: threading.Event) -> Iterator[Flows]:
    """The flows of files that grow and are rotated, from their start until `stop` is set."""
    turns = deque(_follow(item, options, like, stop) for item in as_items(data))
    while turns:
        with suppress(StopIteration):
            turn = turns.popleft()
            flows = next(turn)
            turns.append(turn)
            if flows is not None:
                yield flows


def input_items(data: Data) -> list[Any]:
    """With the captures in place of each folder that holds captures and no flow tables."""
    return [found for item in as_items(data) for found in _captures_for(item) or [item]]


def _captures_for(item: Any) -> list[Path]:
    captures = captures_in(Path(item)) if is_path(item) and Path(item).is_dir() else []
    with suppress(InputError):
        if captures and not all(is_capture(source.name) for source in sources_of(item, [])):
            return []
    return captures


def _is_table(item: Any) -> bool:
    return not is_stream(item) and not (is_path(item) and is_capture(item))


def _read_item(
    item: Any, options: ReadOptions, like: Schema | None, meter: str, stop: threading.Event | None
) -> Iterator[Flows]:
    with opened(item) as file:
        live = bool(stop and like and is_pipe(item))
        chunks = from_pipe(file, stop) if stop and live else iter(partial(file.read, READ_BYTES), b"")
        parts = _read_chunks(name_of(item), chunks, options, like, meter, live)
        found = False
        for flows in parts:
            if flows is not None:
                found = True
                yield flows
    if not found and not (stop and stop.is_set()):
        raise InputError(f"{name_of(item)} ended before its first flow. Give a capture or a flow log.")


def _follow(item: Any, options: ReadOptions, like: Schema, stop: threading.Event) -> Iterator[Flows | None]:
    if is_stream(item):
        with opened(item) as file:
            yield from _read_chunks(name_of(item), from_pipe(file, stop), options, like, "", live=True)
    elif is_path(item) and Path(item).is_file():
        for chunks in from_growing_file(Path(item), stop):
            yield from _read_chunks(name_of(item), chunks, options, like, "", live=True)
    else:
        what = name_of(item) if is_path(item) else "a table in memory"
        raise InputError(f"Cannot follow {what}: it is not an existing file. Name the log that grows.")


def _read_chunks(
    name: str, chunks: Iterator[bytes], options: ReadOptions, like: Schema | None, meter: str, live: bool
) -> Iterator[Flows | None]:
    """Gives None after a chunk without flows, so that several inputs can take turns."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(unpacked_start(head)) == 4 or len(head) >= HEAD_BYTES:
            break
        yield None
    chunks = chain([head], chunks)
    if not head:
        return
    if starts_capture(unpacked_start(head)):
        profile = profile_for(like, name) if like else profile_named(meter)
        schema = like or builtin_schema(profile.meter)
        yield from _read_capture(name, chunks, options, schema, head.startswith(GZIP), live)
    elif like is None or not live or head.startswith(_BINARY_STARTS):
        yield from stream_flows(as_stream(chunks), options, like)
    else:
        reader = LineReader(name, options, like)
        yield from map(reader.feed, chunks)
        yield reader.finish()


def _read_capture(
    name: str, chunks: Iterator[bytes], options: ReadOptions, like: Schema, is_packed: bool, live: bool
) -> Iterator[Flows | None]:
    from nidsmith.capture.meter import Meter
    from nidsmith.capture.reading import chunks_of, meter_chunks

    meter = Meter(profile_for(like, name), name)
    # A capture has no label column for the options to name.
    reader = FrameReader(nothing := meter.take(), name, replace(options, label=None, schema=None), like)
    for frame in meter_chunks(meter, chunks_of(as_stream(chunks)) if is_packed else chunks, live):
        yield None if frame is None else reader.read(frame)
    yield replace(reader.read(nothing), notes=meter.account.notes)
