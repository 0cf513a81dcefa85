"""Reading each line of a log once, however it is rotated, and whether or not we are running at the time.

A file is known by its first rows, not by its name or inode. So a renamed file, the copy that copytruncate
makes and a compressed one all share one position, and looking at any of them again does no harm.
"""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from nidsmith.capture.magic import starts_capture
from nidsmith.errors import InputError
from nidsmith.io.arrivals import BATCH_BYTES
from nidsmith.io.following.rotated import LogFile, RotatedFile, rotated_files
from nidsmith.io.limits import MAX_LINE_BYTES

KEPT_POSITIONS = 100
_SEARCH_SECONDS = 1.0
_TAIL_BYTES = 4096
_HEAD_BYTES = 1 << 16
_ROW_BYTES = 1024
_BEFORE_OUR_TIME = -1


@dataclass(eq=False)
class Position:
    """How far a file has been read. `opening` has digests of its first rows, `tail` of the last bytes read.

    `line` and `header` are for whoever parses the lines.
    """

    opening: list[str]
    offset: int = 0
    tail: str = ""
    modified: int = 0
    inode: int = 0
    line: int = 1
    header: str | None = None


@dataclass(frozen=True)
class NewLines:
    """Whole lines of one file. Its position is already past them."""

    name: str
    position: Position
    text: bytes


class GrowingLog:
    """`saved` is an earlier `state`. Without one, files that were rotated before now are left alone.

    `others` are files in use, which are never taken for rotations of this log.
    """

    def __init__(
        self, path: Path, saved: dict[str, Any], others: Collection[Path], note: Callable[[str], None]
    ) -> None:
        self.unread_bytes, self.holds_packets = 0, False
        self._path, self._others, self._note = path, others, note
        self._positions = [Position(**kept) for kept in (*saved.get("older", ()), *saved.get("newest", ()))]
        self._since: int = saved.get("since", 0)
        self._file: LogFile | None = None
        self._former: LogFile | None = None
        self._searched: set[tuple[int, int, int]] = set()
        if not saved:
            self._pass_over_rotated()

    def state(self) -> dict[str, Any]:
        """In parts, of which only `newest` changes often."""
        positions = [vars(position).copy() for position in self._positions]
        return {"older": positions[:-1], "newest": positions[-1:], "since": self._since}

    def lines(self, stop: Event) -> Iterator[NewLines | None]:
        """None when there is nothing new. Ends at the first such moment after `stop`, or on a capture."""
        position, due = None, 0.0
        try:
            while not self.holds_packets:
                stopping, file = stop.is_set(), self._reopened()
                if position and not (file and self._continues(file, position)):
                    position, due = None, 0.0
                opening = _opening(file) if file and not position else []
                if opening or stopping or time.monotonic() >= due:
                    yield from self._rotated_lines()
                    due = time.monotonic() + _SEARCH_SECONDS
                if file and not position:
                    self.holds_packets = starts_capture(file.read_at(0, 4))
                    position = self._position_in(file, opening, is_current=True)
                lines = self._read(file, position) if file and position and not self.holds_packets else None
                self.unread_bytes = max(0, file.stat().st_size - position.offset) if file and position else 0
                if stopping and lines is None:
                    return
                yield lines
        finally:
            for file in filter(None, (self._file, self._former)):
                file.close()

    def _reopened(self) -> LogFile | None:
        """The file that has the log's name now. The one before stays open, in case it is deleted."""
        try:
            if self._file is None or not os.path.samestat(self._path.stat(), self._file.stat()):
                opened = LogFile(self._path)
                if self._former:
                    self._former.close()
                self._former, self._file = self._file, opened
        except OSError as error:
            if self._file is None or not isinstance(error, FileNotFoundError):
                self._note(f"Waiting for {self._path}: {error.strerror}.")
        return self._file

    def _rotated(self) -> list[RotatedFile]:
        # An inode is soon used again, so a file under another name must also start as a known one does.
        found = rotated_files(self._path, self._since, {position.inode for position in self._positions[-2:]})
        return [file for file in found if file.path not in self._others]

    def _pass_over_rotated(self) -> None:
        current = []
        with suppress(OSError, InputError), closing(LogFile(self._path)) as file:
            current = _opening(file)
        rotated = self._rotated()
        self._since = max((file.stat.st_mtime_ns for file in rotated[: -KEPT_POSITIONS // 2]), default=0)
        for path, stat, _ in rotated[-KEPT_POSITIONS // 2 :]:
            with suppress(OSError, InputError), closing(LogFile(path)) as file:
                if (opening := _opening(file)) and opening != current:
                    header = _zeek_fields(file)
                    self._remember(Position(opening, _BEFORE_OUR_TIME, "", stat.st_mtime_ns, header=header))

    def _rotated_lines(self) -> Iterator[NewLines]:
        if self._former:
            yield from self._rest_of(self._former, may_be_new=True)
            if not self._former.stat().st_nlink:  # so that its room on the disk is freed
                self._former.close()
                self._former = None
        searched = set()
        for path, stat, is_named_so in self._rotated():
            mark = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
            try:
                if mark not in self._searched:
                    with closing(LogFile(path)) as file:
                        if not os.path.samestat(stat, file.stat()):
                            continue
                        yield from self._rest_of(file, is_named_so)
            except FileNotFoundError, InputError:  # being renamed or compressed
                continue
            except OSError as error:
                self._note(f"Cannot read the rotated log {path}: {error.strerror}.")
                continue
            searched.add(mark)
        self._searched = searched

    def _rest_of(self, file: LogFile, may_be_new: bool) -> Iterator[NewLines]:
        position = self._position_in(file, _opening(file), is_current=False)
        if position and (position.offset or may_be_new) and not starts_capture(file.read_at(0, 4)):
            yield from iter(lambda: self._read(file, position), None)

    def _position_in(self, file: LogFile, opening: list[str], is_current: bool) -> Position | None:
        """Where to go on in a file, or None if it has nothing for us."""
        shared = {position: _rows_in_common(position, opening) for position in reversed(self._positions)}
        most = max(shared.values(), default=0)
        alike = [position for position, rows in shared.items() if rows == most > 0]
        for position in alike:
            position.modified = max(position.modified, file.stat().st_mtime_ns)
            if not is_current and file.ends_at(position.offset):
                return None
            if position.offset > 0 and self._continues(file, position):
                return position
        # A copy may be shorter than what was read of the log. The log itself has then been written anew.
        return Position(opening) if opening and (is_current or not alike) else None

    def _continues(self, file: LogFile, position: Position) -> bool:
        known = min(position.offset, _TAIL_BYTES)
        return _digest(file.read_at(position.offset - known, known)) == position.tail

    def _read(self, file: LogFile, position: Position) -> NewLines | None:
        # One read gives the known bytes and the new ones, so truncation cannot come between the two.
        known = min(position.offset, _TAIL_BYTES)
        data = file.read_at(position.offset - known, known + BATCH_BYTES)
        # Enough of an endless line is left for it to be seen as too long when it does end.
        end = data.rfind(b"\n", known) + 1 or len(data) - MAX_LINE_BYTES - 1
        if end <= known or (known and _digest(data[:known]) != position.tail):
            return None
        if not known or len(position.opening) < 2:
            if not _rows_in_common(position, opening := _opening(file)):
                return None
            position.opening = opening
        stat = file.stat()
        position.offset += end - known
        position.tail = _digest(data[max(0, end - _TAIL_BYTES) : end])
        position.modified, position.inode = max(position.modified, stat.st_mtime_ns), stat.st_ino
        self._remember(position)
        return NewLines(str(file.path), position, data[known:end] if data[end - 1] == ord("\n") else b"")

    def _remember(self, position: Position) -> None:
        if position in self._positions:
            self._positions.remove(position)
        if len(self._positions) >= KEPT_POSITIONS:
            oldest = min(self._positions, key=lambda position: position.modified)
            self._positions.remove(oldest)
            self._since = max(self._since, oldest.modified)
        self._positions.append(position)

    def earlier_header(self) -> str | None:
        """For a file that copytruncate has left without one."""
        return next((old.header for old in reversed(self._positions) if old.header is not None), None)


def _opening(file: LogFile) -> list[str]:
    """Two rows, since the first may be a header or the end of a cut line."""
    start = 0
    # A writer that does not append leaves zero bytes where the truncated lines were.
    while (head := file.read_at(start, _HEAD_BYTES)).startswith(b"\0"):
        start += len(head) - len(head.lstrip(b"\0"))
    *lines, last = head.split(b"\n", 100)
    lines += [last.partition(b"\n")[0]] * (len(last) >= _ROW_BYTES)
    return [_digest(line[:_ROW_BYTES]) for line in lines if line.strip() and not line.startswith(b"#")][:2]


def _zeek_fields(file: LogFile) -> str | None:
    lines = file.read_at(0, _HEAD_BYTES).decode("latin-1").split("\n")
    return next((f"{line}\n" for line in lines if line.startswith("#fields\t")), None)


def _rows_in_common(position: Position, opening: list[str]) -> int:
    rows = 2 if position.offset == _BEFORE_OUR_TIME else min(len(position.opening), len(opening))
    return min(rows, len(opening)) if position.opening[:rows] == opening[:rows] else 0


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
