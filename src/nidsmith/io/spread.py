"""Doing one job for each input file: in turn on this machine, or side by side on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from nidsmith.errors import InputError
from nidsmith.executors import open_executor
from nidsmith.io.streams import is_path, is_stream

T = TypeVar("T")
FILES_IN_FLIGHT = 64


def for_each_file(
    job: Callable[[Any], Iterable[T]], items: Sequence[Any], scheduler: str | None
) -> Iterator[T]:
    """All that `job` yields for each item, in order. On a cluster, one file's results must fit in memory."""
    if scheduler is None:
        for item in items:
            yield from job(item)
        return
    if any(map(is_stream, items)):
        raise InputError("--scheduler needs files that the workers can open, not a pipe or standard input.")
    with open_executor(scheduler) as executor:
        running: deque[Future[list[T]]] = deque()
        for item in items:
            # Workers have working folders of their own.
            located = Path(item).absolute() if is_path(item) and Path(item).exists() else item
            running.append(executor.submit(_gather, job, located))
            if len(running) == FILES_IN_FLIGHT:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _gather(job: Callable[[Any], Iterable[T]], item: Any) -> list[T]:
    return list(job(item))


def one_ahead(parts: Iterator[T]) -> Iterator[T]:
    """Make the next part on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part
