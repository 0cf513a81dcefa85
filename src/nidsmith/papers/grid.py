"""Running the cells of an experiment, here or on a cluster."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from nidsmith import progress
from nidsmith.executors import open_executor, share

Cell = TypeVar("Cell", bound=Hashable)
Outcome = TypeVar("Outcome")


def run_grid(
    description: str,
    job: Callable[[Any, Cell], Outcome],
    data: Any,
    cells: Iterable[Cell],
    scheduler: str | None,
) -> dict[Cell, Outcome]:
    """`job(data, cell)` for each cell. `job` is a module-level function, and `data` is sent only once."""
    wanted = list(cells)
    outcomes = {}
    with open_executor(scheduler) as pool, progress.task(description, len(wanted)) as advance:
        shared = share(pool, data)
        for cell, future in [(cell, pool.submit(job, shared, cell)) for cell in wanted]:
            outcomes[cell] = future.result()
            advance(1)
    return outcomes
