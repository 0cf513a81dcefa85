"""Telling paths from streams and pipes, and opening any of them."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from nidsmith.errors import InputError


def is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and os.fspath(item) != "-"


def is_stream(item: Any) -> bool:
    """Standard input, an open file or a named pipe: it can be read once only."""
    if is_path(item):
        return Path(item).exists() and not Path(item).is_file() and not Path(item).is_dir()
    return isinstance(item, str | os.PathLike) or hasattr(item, "read")


def is_pipe(item: Any) -> bool:
    """A stream whose end may be far off, unlike that of a file that was opened or redirected."""
    if is_path(item) or not is_stream(item):
        return is_stream(item)
    return not getattr(item if hasattr(item, "read") else sys.stdin, "seekable", bool)()


def name_of(item: Any) -> str:
    return os.fspath(item) if is_path(item) else "the stream" if hasattr(item, "read") else "standard input"


@contextmanager
def opened(item: Any) -> Iterator[BinaryIO]:
    """Unbuffered, since Python cannot exit while a thread waits inside a buffered read of standard input."""
    if hasattr(item, "read"):
        yield item
    elif not is_path(item):
        source = sys.stdin.buffer
        yield getattr(source, "raw", source)
    else:
        try:
            file = io.FileIO(item)
        except OSError as error:
            raise InputError(f"Cannot read {item}: {error.strerror}.") from error
        with file:
            yield file
