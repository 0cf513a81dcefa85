"""Results go to standard output; progress and messages go to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nidsmith.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

    from nidsmith.report.result import Result

_PIPED_WIDTH = 110


def show(result: Result, as_json: bool, to_stderr: bool = False) -> None:
    """Use `to_stderr` when standard output already carries rows."""
    stream = sys.stderr if to_stderr else sys.stdout
    if as_json:
        stream.write(f"{result.to_json()}\n")
        return
    from rich.console import Console

    Console(file=stream, width=None if stream.isatty() else _PIPED_WIDTH).print(result)


def say(message: str) -> None:
    from nidsmith.report.wording import printable

    sys.stderr.write(f"{printable(message)}\n")


class ProgressDisplay:
    """Bars on a terminal. In a log, one line for each outermost task."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open, self._said = 0, ""
        self._bars: Progress | None = None

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[Advance]:
        with self._lock:
            self._open += 1
            if self._open == 1:
                self._begin(description)
            bars = self._bars
        try:
            if bars is None:
                yield lambda steps: None
            else:
                with _bar(bars, description, total) as advance:
                    yield advance
        finally:
            with self._lock:
                self._open -= 1
                if bars is not None and not self._open:
                    bars.stop()

    def _begin(self, description: str) -> None:
        if not sys.stderr.isatty():
            if description != self._said:
                say(f"{description}...")
            self._said = description
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        name = TextColumn("{task.description}", markup=False)
        columns = name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._bars.start()


@contextmanager
def _bar(bars: Progress, description: str, total: int | None) -> Iterator[Advance]:
    from nidsmith.report.wording import printable

    task = bars.add_task(printable(description), total=total)
    try:
        yield lambda steps: bars.advance(task, steps)
    finally:
        bars.remove_task(task)
