"""Running the cells of an experiment, on this machine's threads or on a cluster."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext
from threading import Lock
from typing import Any

from nidsmith import progress
from nidsmith.executors import open_executor, share


def run_grid[Cell, T](
    title: str, job: Callable[[Any, Cell], T], shared: Any, cells: Sequence[Cell], scheduler: str | None
) -> Iterator[tuple[Cell, T]]:
    """Each cell with `job(shared, cell)`, as soon as that is done. `shared` goes to a cluster only once.

    `job` is a module-level function. Cells start in their order, and their own progress is not shown.
    """
    with (
        progress.task(title, len(cells)) as advance,
        progress.listening(lambda description, total: nullcontext(lambda steps: None)),
        open_executor(scheduler) as pool,
    ):
        sent = share(pool, shared)
        jobs = {pool.submit(job, sent, cell): cell for cell in cells}
        for done in as_completed(jobs):
            yield jobs[done], done.result()
            advance(1)


class Memo:
    """The latest few results of steps that neighbouring cells share. Each worker of a cluster has its own."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, Lock()
        self._slots: OrderedDict[Hashable, tuple[Lock, list[Any]]] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._size,)

    def get[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """A thread that asks for what another is making waits for it."""
        with self._lock:
            making, made = self._slots.setdefault(key, (Lock(), []))
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with making:
            if not made:
                made.append(make())
        return made[0]
