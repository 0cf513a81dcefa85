"""The flows of files that grow and are rotated, from where the last run left off."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.arrivals import from_growing_file, from_pipe
from nidsmith.io.following.bookmark import Bookmark
from nidsmith.io.following.growing_log import GrowingLog
from nidsmith.io.load import Reader
from nidsmith.io.pairing import paired
from nidsmith.io.streams import is_path, is_stream, name_of, opened
from nidsmith.table.flows import Flows

POLL_SECONDS = 0.005
_LAST_READ_SECONDS = 1.0


class Follower:
    """Nothing is read ahead: `facts` always describes the point just after the flows last given."""

    def __init__(
        self,
        items: Sequence[Any],
        reader: Reader,
        bookmark: Bookmark,
        out: PathLike | None,
        note: Callable[[str], None],
    ) -> None:
        self._items, self._reader, self._bookmark = items, reader, bookmark
        self._logs: dict[str, GrowingLog] = {}
        self._capture_ends: dict[str, str] = {}
        in_use = {Path(item).absolute() for item in (*items, out) if item is not None and is_path(item)}
        for item in items:
            if not is_stream(item):
                key = self._key(item)
                saved = {part: bookmark.get(f"{key} {part}") for part in ("older", "newest", "since")}
                self._logs[key] = GrowingLog(
                    Path(item).absolute(), saved if saved["since"] is not None else {}, in_use, note
                )

    @property
    def unread_bytes(self) -> int:
        return sum(log.unread_bytes for log in self._logs.values())

    def facts(self) -> dict[str, Any]:
        """For the bookmark."""
        states = {
            f"{key} {part}": value for key, log in self._logs.items() for part, value in log.state().items()
        }
        return states | self._capture_ends

    def flows(self, stop: Event) -> Iterator[Flows | None]:
        """The inputs take turns. None after a round without flows. A backlog is left for the next run."""
        turns = [paired(self._of(item, stop)) for item in self._items]
        while turns:
            is_idle = True
            for turn in list(turns):
                flows = next(turn, False)
                if flows is False:
                    turns.remove(turn)
                elif isinstance(flows, Flows):
                    is_idle = False
                    yield flows
            if is_idle and turns:
                yield None
                # Not stop.wait, whose lock a signal handler that sets the event would wait for.
                time.sleep(POLL_SECONDS)

    def _key(self, item: PathLike) -> str:
        """Relative, so that a folder with both log and bookmark can be moved."""
        return os.path.relpath(item, Path(self._bookmark.path or ".").parent)

    def _of(self, item: Any, stop: Event) -> Iterator[Flows | None]:
        if is_stream(item):
            with opened(item) as file:
                yield from self._reader.arrivals(name_of(item), from_pipe(file, stop), live=True)
            return
        log = self._logs[self._key(item)]
        yield from self._of_log(log, name_of(item), stop)
        if log.holds_packets:
            yield from self._of_capture(item, stop)

    def _of_log(self, log: GrowingLog, name: str, stop: Event) -> Iterator[Flows | None]:
        reader, stopped = self._reader.line_reader(name), None
        for lines in log.lines(stop):
            flows = None
            if lines:
                position = lines.position
                header = log.earlier_header() if position.header is None else position.header
                reader.resume(lines.name, (header or "").encode("latin-1"), position.line)
                flows = reader.feed(lines.text)
                position.header, position.line = reader.header.decode("latin-1"), reader.line
            yield flows
            stopped = stopped or (time.monotonic() if stop.is_set() else None)
            if stopped and time.monotonic() - stopped > _LAST_READ_SECONDS:
                return

    def _of_capture(self, item: PathLike, stop: Event) -> Iterator[Flows | None]:
        """Open flows cannot be saved. So the file is metered again, without the flows that ended earlier."""
        key = f"{self._key(item)} end"
        scored = datetime.fromisoformat(self._bookmark.get(key, datetime.min.isoformat()))
        latest: Any = scored
        for chunks in from_growing_file(Path(item), stop):
            for flows in self._reader.arrivals(name_of(item), chunks, live=True):
                if flows:
                    flows = flows.take((flows.endpoints["end"] > scored).fill_null(True).to_numpy())
                    latest = max(latest, flows.endpoints["end"].max() or latest)
                    self._capture_ends[key] = latest.isoformat()
                yield flows


def check_followable(items: Sequence[Any], encoding: str | None) -> None:
    for item in items:
        if not is_stream(item) and (not is_path(item) or Path(item).is_dir()):
            what = f"{item}: it is a folder" if is_path(item) else "a table in memory"
            raise InputError(f"Cannot follow {what}. Name the log that grows.")
    if re.match(r"utf.?(16|32)", encoding or "", re.IGNORECASE):
        raise InputError(
            f"Cannot follow a log in {encoding}, whose lines have no byte that ends them. Pipe it in."
        )
