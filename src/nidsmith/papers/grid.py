"""Running each cell of an experiment for each seed, here or on a cluster, and summing up over the seeds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from nidsmith import progress
from nidsmith.executors import open_executor, share
from nidsmith.papers.scores import Spread

T = TypeVar("T")


def run_grid(
    title: str, job: Callable[..., T], data: Any, settings: Any, cells: Iterable[Any], scheduler: str | None
) -> dict[Any, T]:
    """`job(data, settings, cell, seed)`, a module-level function. `data` is sent only once."""
    runs: dict[Any, list[T]] = {cell: [] for cell in cells}
    with open_executor(scheduler) as pool, progress.task(title, len(runs) * len(settings.seeds)) as advance:
        shared = share(pool, data)
        jobs = [(c, pool.submit(job, shared, settings, c, seed)) for c in runs for seed in settings.seeds]
        for cell, future in jobs:
            runs[cell].append(future.result())
            advance(1)
    return {cell: over_seeds(found) for cell, found in runs.items()}


def over_seeds(runs: Sequence[Any]) -> Any:
    """Results of one shape as one. Numbers and lists are averaged; text and tuples are the first seed's."""
    match first := runs[0]:
        case Spread():
            return Spread.of(*(run.mean for run in runs))
        case dict():
            keys = dict.fromkeys(key for run in runs for key in run)
            return {key: over_seeds([run[key] for run in runs if key in run]) for key in keys}
        case int():
            return round(np.mean(runs))
        case float() | list():
            return np.mean(runs, axis=0).tolist()
    return replace(first, **over_seeds(list(map(vars, runs)))) if is_dataclass(first) else first  # type: ignore[type-var]
