"""A paper's cells, run for each seed on the grid that `compare` uses, and summed up over the seeds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nidsmith.papers.scores import Spread
from nidsmith.pipeline.grid import run_grid


def run_seeds[T](
    title: str, job: Callable[..., T], data: Any, settings: Any, cells: Iterable[Any], scheduler: str | None
) -> dict[Any, T]:
    """`job(data, settings, cell, seed)`, a module-level function, summed up over the seeds of each cell."""
    wanted = list(dict.fromkeys(cells))
    runs = dict(
        run_grid(title, _call, (job, data, settings), list(product(wanted, settings.seeds)), scheduler)
    )
    return {cell: _merged([runs[cell, seed] for seed in settings.seeds]) for cell in wanted}


def _call(shared: tuple[Any, ...], cell: tuple[Any, int]) -> Any:
    job, *arguments = shared
    return job(*arguments, *cell)


def _merged(runs: Sequence[Any]) -> Any:
    """Results of one shape as one. Numbers and lists are averaged; text and tuples are the first seed's."""
    match first := runs[0]:
        case Spread():
            return Spread.of(*(run.mean for run in runs))
        case dict():
            keys = dict.fromkeys(key for run in runs for key in run)
            return {key: _merged([run[key] for run in runs if key in run]) for key in keys}
        case int():
            return round(np.mean(runs))
        case float() | list():
            return np.mean(runs, axis=0).tolist()
    return replace(first, **_merged(list(map(vars, runs)))) if is_dataclass(first) else first  # type: ignore[type-var]
