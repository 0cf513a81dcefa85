"""Finding and opening the files that rotation makes of a log."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from nidsmith.io.text.unpack import unpacked

_PACKINGS = (".gz", ".zst", ".bz2", ".xz")
_STEP_BYTES = 1 << 20


class RotatedFile(NamedTuple):
    path: Path
    stat: os.stat_result
    is_named_so: bool


def rotated_files(log: Path, since: int, inodes: set[int]) -> list[RotatedFile]:
    """Files changed after `since` that are named as rotations of the log, or that were the log. Oldest first.

    They lie beside it or, as zeekctl keeps them, in folders named by date beside its folder.
    """
    stamp = r"\d[\dT:._-]*"
    # eve-2.json is more likely another sensor's log, so a dash must be followed by a date.
    inner, outer = rf"(\.{stamp}|[_-]\d{{4}}{stamp}|[_-]\d{{4}}-{stamp})?", rf"([._-]{stamp}|\.old)?"
    packing = f"({'|'.join(map(re.escape, _PACKINGS))})?"
    name = re.compile(re.escape(log.stem) + inner + re.escape(log.suffix) + outer + packing)
    entries = [entry for entry in _entries(log.parent) if entry.name != log.name]
    if log.parent.name == "current":
        for folder in _entries(log.parent.parent):
            with suppress(OSError):
                if re.fullmatch(r"\d{4}-\d\d-\d\d", folder.name) and folder.stat().st_mtime_ns > since:
                    entries += _entries(Path(folder))
    found = []
    for entry in entries:
        with suppress(OSError):
            is_named_so = bool(name.fullmatch(entry.name))
            if (
                (is_named_so or entry.inode() in inodes)
                and entry.is_file()
                and entry.stat().st_mtime_ns > since
            ):
                found.append(RotatedFile(Path(entry), entry.stat(), is_named_so))
    return sorted(found, key=lambda file: file.stat.st_mtime_ns)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


class LogFile:
    """An open file, read at any offset of its content. A compressed one is quick only when read forwards."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("rb", buffering=0)
        self._content: BinaryIO | None = None
        self._start, self._held = 0, b""

    def close(self) -> None:
        self._file.close()

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def ends_at(self, offset: int) -> bool:
        """Whether gzip's trailer gives this length, which spares unpacking a file that has been read."""
        trailer = os.pread(self._file.fileno(), 4, max(0, self.stat().st_size - 4))
        return self.path.suffix == ".gz" and int.from_bytes(trailer, "little") == offset % 2**32

    def read_at(self, start: int, size: int) -> bytes:
        if self.path.suffix not in _PACKINGS:
            # Asking for more than is there would allocate it at every poll.
            return os.pread(self._file.fileno(), max(0, min(size, self.stat().st_size - start)), start)
        if self._content is None or start < self._start:
            self._file.seek(0)
            self._content, self._start, self._held = unpacked(self._file, str(self.path)), 0, b""
        while True:
            passed = min(start - self._start, len(self._held))
            self._start, self._held = self._start + passed, self._held[passed:]
            if len(self._held) >= size or not (more := self._content.read(_STEP_BYTES)):
                return self._held[:size]
            self._held += more
