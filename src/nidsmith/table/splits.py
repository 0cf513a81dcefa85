"""Dividing rows before anything is fitted. Rows with identical features always stay together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys

TEST_SHARE = 0.2
_MIN_TIMED_SHARE = 0.9
_MIN_DISTINCT_TIMES = 5


@dataclass(frozen=True, eq=False)
class Split:
    """`description` says in plain words what scores on `test` can be trusted for."""

    train: Flows
    test: Flows
    method: str
    description: str


def _keys(flows: Flows) -> np.ndarray:
    return row_keys(flows.with_own_categories().to_array(dtype=np.float32))


def _first_twin(keys: np.ndarray) -> np.ndarray:
    """For each row, the place of the first row with its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _position_in_class(flows: Flows, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's rank among the distinct rows of its class, by `order`, and how many those are.

    Identical rows count once, and take the rank of whichever comes first in `order`.
    """
    twin = np.empty(len(flows), np.int64)
    twin[order] = order[_first_twin(_keys(flows)[order])]
    leaders = order[twin[order] == order]
    ranked = pl.DataFrame({"class": flows.classes.gather(leaders)}).select(
        rank=pl.int_range(pl.len()).over("class"), size=pl.len().over("class")
    )
    rank, size = np.zeros((2, len(flows)), np.int64)
    rank[leaders], size[leaders] = ranked["rank"], ranked["size"]
    return rank[twin], size[twin]


def assign_folds(flows: Flows, folds: int, seed: int) -> np.ndarray:
    """A fold for each observed row, even within each class.

    Rows in fold -1 are never held out: made-up rows, and an attack class with a single distinct row.
    """
    observed = (flows.tags["origin"] == "observed").to_numpy()
    real = flows.observed()
    rank, size = _position_in_class(real, np.random.default_rng(seed).permutation(len(real)))
    assigned = np.full(len(flows), -1)
    assigned[observed] = np.where((size > 1) | real.is_class(real.benign), rank % folds, -1)
    return assigned


def split_flows(flows: Flows, method: str | None = None, seed: int = 0, share: float = TEST_SHARE) -> Split:
    """Hold out `share` of each class: by "time", at "random", or by "group:COLUMN".

    The default is by time where rows carry times. A class with one distinct row goes to training.
    """
    times = flows.tags["time"]
    timed = times.count() >= _MIN_TIMED_SHARE * len(flows) and times.n_unique() >= _MIN_DISTINCT_TIMES
    method = method or ("time" if timed else "random")
    order = np.random.default_rng(seed).permutation(len(flows))
    if method.startswith("group:"):
        column = method.removeprefix("group:")
        held_out = _held_out_groups(flows, column, order, share)
        description = f"Split by {column}: test rows come from groups that training never saw."
    elif method == "time":
        if not timed:
            raise InputError(f"--split time needs times, and {flows.source} has too few. Use --split random.")
        held_out = _last_of_each_class(flows, order[times.gather(order).arg_sort().to_numpy()], share)
        description = "Split by time within each class: test rows are later than training rows."
    elif method == "random":
        held_out = _last_of_each_class(flows, order, share)
        description = (
            "Random split: the same attack runs are on both sides, so expect lower scores on new traffic."
        )
    else:
        raise InputError(f"--split is {method!r}, but must be time, random or group:COLUMN.")
    held_out &= (flows.tags["origin"] == "observed").to_numpy()
    if not held_out.any():
        raise InputError(f"{flows.source} has too few distinct rows to hold some out for testing. Add more.")
    return Split(flows.take(~held_out), flows.take(held_out), method, description)


def _last_of_each_class(flows: Flows, order: np.ndarray, share: float) -> np.ndarray:
    rank, size = _position_in_class(flows, order)
    return rank >= np.maximum(size - np.maximum(np.rint(size * share), 1), 1)


def _held_out_groups(flows: Flows, column: str, order: np.ndarray, share: float) -> np.ndarray:
    """Whole groups, rarest class first, until each class has about its share on the test side."""
    groups = _find_column(flows, column).cast(pl.String).fill_null("").rank("dense").to_numpy() - 1
    if groups.max() == 0:
        raise InputError(f"--split group:{column} needs two or more groups, but that column has one value.")
    members = [flows.is_class(name) for name in flows.class_counts()]
    counts = np.array([np.bincount(groups[member], minlength=groups.max() + 1) for member in members])
    totals = counts.sum(axis=1)
    shuffled = np.random.default_rng(int(order[0])).permutation(counts.shape[1])
    chosen, taken = np.zeros(counts.shape[1], bool), np.zeros(len(counts), int)
    for target in np.argsort(totals):
        for group in shuffled[(counts[target, shuffled] > 0) & ~chosen[shuffled]]:
            if taken[target] >= share * totals[target]:
                break
            if (taken + counts[:, group] <= totals / 2).all():
                chosen[group] = True
                taken += counts[:, group]
    if not chosen.any():
        raise InputError(
            f"--split group:{column} leaves no test rows: every group holds over half of some class. "
            "Choose a column with more groups."
        )
    keys, held_out = _keys(flows), chosen[groups]
    return held_out & ~np.isin(keys, keys[~held_out])


def _find_column(flows: Flows, wanted: str) -> pl.Series:
    columns = {column.name: column for column in (*flows.features, *flows.extras)}
    for known in flows.layout.columns:
        found = (
            flows.tags["label"]
            if known.role == "label"
            else columns.get(known.heading, columns.get(known.name))
        )
        if found is not None:
            columns |= {known.name or known.heading: found, known.heading: found}
    for name, column in columns.items():
        if name.strip().casefold() == wanted.strip().casefold():
            return column
    raise InputError(
        f"--split group:{wanted} names no column of {flows.source}. Besides features it has "
        f"{flows.extras.columns}."
    )
