"""Doing one job for each input file: in turn on this machine, or side by side on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

from nidsmith.errors import InputError
from nidsmith.executors import open_executor
from nidsmith.io.captures.rotation import last_time, rotations
from nidsmith.io.captures.unpacking import is_capture
from nidsmith.io.streams import is_path, is_stream

FILES_IN_FLIGHT = 64


def for_each_file[T](
    job: Callable[[Sequence[Any]], Iterable[T]],
    items: Sequence[Any],
    scheduler: str | None,
    in_flight: int = FILES_IN_FLIGHT,
) -> Iterator[T]:
    """All that `job` yields for the items, in order.

    On a cluster it is called for each file, or for the rotated pieces of one capture together, and what it
    yields for `in_flight` of them must fit in memory.
    """
    if scheduler is None:
        yield from job(items)
        return
    if any(map(is_stream, items)):
        raise InputError("--scheduler needs files that the workers can open, not a pipe or standard input.")
    # Workers have working folders of their own.
    located = [Path(item).absolute() if is_path(item) and Path(item).exists() else item for item in items]
    with open_executor(scheduler) as executor:
        running: deque[Future[list[T]]] = deque()
        for files in _independent(executor, located):
            running.append(executor.submit(_gather, job, files))
            if len(running) == in_flight:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _independent(executor: Executor, items: Sequence[Any]) -> Iterator[list[Any]]:
    for are_captures, group in groupby(items, is_capture):
        files = list(group)
        if are_captures and len(files) > 1:
            yield from map(
                list, rotations(files, dict(zip(files, executor.map(last_time, files), strict=True)))
            )
        else:
            yield from ([file] for file in files)


def _gather[T](job: Callable[[Sequence[Any]], Iterable[T]], files: Sequence[Any]) -> list[T]:
    return list(job(files))


def one_ahead[T](parts: Iterator[T]) -> Iterator[T]:
    """Make the next part on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part
