"""gzip, zstd, bzip2 and xz streams, with damage and tight packing reported as bad input."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import Any, BinaryIO

from nidsmith.errors import InputError
from nidsmith.io.limits import FREE_UNPACKED_BYTES, MAX_PACKING_RATIO

# By the first bytes of the file.
UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"BZh": bz2.open,
    b"\xfd7zX": lzma.open,
}
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstd.ZstdError,
    RuntimeError,
)


def unpacked(file: BinaryIO, name: str, packed_size: int | None = None) -> io.BufferedReader[Any]:
    """The file's content. `packed_size` is the room that it takes in an archive, if it is in one."""
    counted = _Counted(file, name)
    stream = io.BufferedReader(counted)
    for magic, unpack in UNPACKERS.items():
        if stream.peek(4).startswith(magic):
            return io.BufferedReader(_Counted(unpack(stream), name, lambda: packed_size or counted.count))
    return stream


class _Counted(io.RawIOBase):
    """Reports damage as bad input and, given the packed size so far, stops a file that unpacks too far."""

    def __init__(self, stream: Any, name: str, packed: Callable[[], int] | None = None) -> None:
        self._stream, self._name, self._packed, self.count = stream, name, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with damage_reported(self._name):
            size: int = self._stream.readinto(buffer)
        self.count += size
        if self._packed:
            check_packing(self.count, self._packed(), self._name)
        return size


def check_packing(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_PACKING_RATIO * packed):
        raise InputError(
            f"{name} unpacks to more than the limit of {MAX_PACKING_RATIO} times its size. "
            "If you trust it, unpack it first."
        )


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {cause}. Check the file, or copy it again.") from error
