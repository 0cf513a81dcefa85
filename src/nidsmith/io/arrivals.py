"""Bytes as they arrive from a pipe or a growing file. An empty chunk means that nothing came for a moment."""

import io
import os
import queue
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

TICK_SECONDS = 0.004
READ_BYTES = 1 << 20
BATCH_BYTES = 8 << 20
_WAITING_READS = 64
_REMEMBERED_BYTES = 256


def from_pipe(stream: BinaryIO, stop: threading.Event) -> Iterator[bytes]:
    """Until the stream ends or `stop` is set. All that waits is one chunk, so a backlog clears fast."""
    reads: queue.Queue[bytes | OSError] = queue.Queue(_WAITING_READS)
    abandoned = threading.Event()
    threading.Thread(target=_pump, args=(stream, reads, abandoned), daemon=True).start()
    try:
        while True:
            stopping = stop.is_set()
            parts: list[bytes] = []
            size = 0
            while size < BATCH_BYTES:
                try:
                    part = reads.get(block=not parts, timeout=TICK_SECONDS)
                except queue.Empty:
                    break
                if isinstance(part, OSError):
                    raise part
                if not part:
                    stopping = True
                    break
                parts.append(part)
                size += len(part)
            if parts or not stopping:
                yield b"".join(parts)
            if stopping:
                return
    finally:
        abandoned.set()
        if reads.full():
            reads.get()


def _pump(stream: BinaryIO, reads: queue.Queue[bytes | OSError], abandoned: threading.Event) -> None:
    read = getattr(stream, "read1", stream.read)
    try:
        while not abandoned.is_set() and (part := read(READ_BYTES)):
            reads.put(part)
        if not abandoned.is_set():
            reads.put(b"")
    except (OSError, ValueError) as error:
        reads.put(OSError(error))


def from_growing_file(path: Path, stop: threading.Event) -> Iterator[Iterator[bytes]]:
    """The chunks of each file that takes the name `path` in turn, from its start. It never waits."""
    while not stop.is_set():
        with path.open("rb", buffering=0) as file:
            yield _until_rotated(path, file, stop)


def _until_rotated(path: Path, file: io.FileIO, stop: threading.Event) -> Iterator[bytes]:
    tail = b""
    while True:
        # Asked before reading, so that the last lines of a file that is being replaced are not lost.
        stopping, replaced = stop.is_set(), _is_replaced(path, file)
        file.seek(-len(tail), os.SEEK_CUR)
        if file.read(len(tail)) != tail:  # emptied in place, and perhaps filled again
            return
        chunk = file.read(BATCH_BYTES)
        tail = (tail + chunk[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
        if chunk:
            yield chunk
        if stopping or (replaced and not chunk):
            return
        if not chunk:
            yield b""


def _is_replaced(path: Path, file: io.FileIO) -> bool:
    """A new file counts once it has content: until then the writer may still be using the old one."""
    try:
        named = path.stat()
    except FileNotFoundError:
        return False
    return named.st_size > 0 and not os.path.samestat(named, os.fstat(file.fileno()))


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._ready = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._ready = self._ready or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size


def as_stream(chunks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Joined(chunks))
