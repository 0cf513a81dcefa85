"""Dividing rows before anything is fitted. Except by time, identical rows stay together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys

TEST_SHARE = 0.2
_MIN_TIMED_SHARE = 0.9
_MIN_DISTINCT_TIMES = 5
# How far the held-out part of a class may be from the share that is asked for, relative to that share.
_SLACK = 0.25
# Groups of identical rows under this share of their class are drawn together, and larger ones one by one.
_SMALL_GROUP = 0.005


@dataclass(frozen=True, eq=False)
class Split:
    """`description` says in plain words what scores on `test` can be trusted for."""

    train: Flows
    test: Flows
    method: str
    description: str


def _keys(flows: Flows) -> np.ndarray:
    return row_keys(flows.with_own_categories().to_array(dtype=np.float32))


def _groups(flows: Flows) -> np.ndarray:
    """A number for each row, which identical rows share."""
    return np.unique(_keys(flows), return_inverse=True)[1]


def _class_numbers(flows: Flows) -> np.ndarray:
    return flows.classes.fill_null("").rank("dense").to_numpy().astype(np.int64) - 1


def is_timed(flows: Flows) -> bool:
    times = flows.tags["time"]
    return times.count() >= _MIN_TIMED_SHARE * len(flows) and times.n_unique() >= _MIN_DISTINCT_TIMES


def assign_folds(flows: Flows, folds: int, seed: int) -> np.ndarray:
    """A fold for each row, even within each class: blocks of time, the latest first, or else at random.

    Rows in fold -1 are never held out: made-up rows, and an attack class of one row. Random folds keep
    identical rows together, unless they are more than a fold can hold; new traffic will repeat those too.
    """
    real, assigned = flows.observed(), np.full(len(flows), -1)
    classes, random = _class_numbers(real), np.random.default_rng(seed)
    sizes = np.bincount(classes)[classes]
    if is_timed(real):
        numbers = (sizes - 1 - _rank_in_time(real, classes)) * folds // sizes
    else:
        groups, numbers = _groups(real), np.full(len(real), folds - 1)
        _, cell, rows = np.unique(groups * len(real) + classes, return_inverse=True, return_counts=True)
        too_large = np.isin(groups, groups[rows[cell] > np.maximum(sizes * (1 + _SLACK) / folds, 1)])
        groups[too_large] = groups.max(initial=0) + 1 + np.arange(too_large.sum())
        for fold in range(folds - 1):
            left = np.flatnonzero(numbers == folds - 1)
            numbers[left[_draw_groups(groups[left], classes[left], 1 / (folds - fold), random)]] = fold
    only = np.where(real.is_class(real.benign), 0, -1)
    assigned[(flows.tags["origin"] == "observed").to_numpy()] = np.where(sizes > 1, numbers, only)
    return assigned


def draw_held_out(flows: Flows, share: float, seed: int) -> np.ndarray:
    """The mask of a random `share` of each class. Identical rows stay together."""
    return _draw_groups(_groups(flows), _class_numbers(flows), share, np.random.default_rng(seed))


def split_flows(flows: Flows, method: str | None = None, seed: int = 0, share: float = TEST_SHARE) -> Split:
    """Hold out `share` of each class: by "time", at "random", or by "group:COLUMN".

    The default is by time where rows carry times. Fails if no benign row is left to test on.
    """
    method, benign = method or ("time" if is_timed(flows) else "random"), flows.is_class(flows.benign)
    random = np.random.default_rng(seed)
    if method.startswith("group:"):
        column = method.removeprefix("group:")
        held_out = _held_out_groups(flows, column, random, share)
        description = f"Split by {column}: test rows come from groups that training never saw."
    elif method == "time":
        if not is_timed(flows):
            raise InputError(f"--split time needs times, and {flows.source} has too few. Use --split random.")
        held_out = _latest(flows, share)
        description = "Split by time within each class: no test row is earlier than its training rows."
    elif method == "random":
        held_out = draw_held_out(flows, share, seed)
        description = (
            "Random split: the same attack runs are on both sides, so expect lower scores on new traffic."
        )
        if benign.sum() > 1 and not held_out[benign].any():
            held_out[random.permutation(np.flatnonzero(benign))[: max(round(share * benign.sum()), 1)]] = True
            description += " The benign rows repeat so much that the same ones are on both sides."
    else:
        raise InputError(f"--split is {method!r}, but must be time, random or group:COLUMN.")
    held_out &= (flows.tags["origin"] == "observed").to_numpy()
    if not held_out.any():
        raise InputError(f"{flows.source} has too few distinct rows to hold some out for testing. Add more.")
    if benign.any() and not held_out[benign].any():
        raise InputError(
            f"--split {method} leaves no benign row of {flows.source} to test on, so false alarms cannot be "
            "measured. Add benign rows, or choose another split."
        )
    return Split(flows.take(~held_out), flows.take(held_out), method, description)


def _draw_groups(
    groups: np.ndarray, classes: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """The mask of whole groups that hold about `share` of each class's rows, and never all of them.

    A group's chance does not depend on its size, unless it is too large for the share: it is then not drawn.
    """
    if not len(groups):
        return np.zeros(0, bool)
    totals = np.bincount(classes)
    # A group may hold rows of several classes. Each such part is a cell.
    cells, size = np.unique(groups * len(totals) + classes, return_counts=True)
    group, kind = np.divmod(cells, len(totals))
    wanted = np.minimum(np.maximum(np.rint(share * totals), 1), totals - 1)
    least, most = (
        (1 - _SLACK) * wanted,
        np.minimum(np.maximum((1 + _SLACK) * share * totals, wanted), totals - 1),
    )
    drawn, undecided = np.zeros(groups.max() + 1, bool), ~np.isin(group, group[size > most[kind]])

    def rows_in(mask: np.ndarray) -> np.ndarray:
        return np.bincount(kind[mask], size[mask], len(totals))

    # The largest go first, each with the chance that keeps its class on course, so smaller ones can even out.
    weight = size / totals[kind]
    large = np.flatnonzero(undecided & (weight >= _SMALL_GROUP) & (np.bincount(group, size)[group] > 1))
    taken, left = np.zeros(len(totals)), rows_in(undecided)
    for cell in large[np.lexsort((random.random(len(large)), -weight[large]))]:
        if undecided[cell]:
            own, k = slice(*np.searchsorted(group, [group[cell], group[cell] + 1])), kind[cell]
            chance, others = (wanted[k] - taken[k]) / left[k], kind[own]
            left[others] -= size[own]
            undecided[own] = False
            is_needed = (taken + left < least)[others].any()
            if (taken[others] + size[own] <= most[others]).all() and (is_needed or random.random() < chance):
                drawn[group[cell]] = True
                taken[others] += size[own]
    for k in np.argsort(totals, kind="stable"):
        small = random.permutation(np.flatnonzero(undecided & (kind == k)))
        missing = wanted[k] - rows_in(drawn[group])[k]
        drawn[group[small[np.cumsum(size[small]) - size[small] / 2 < missing]]] = True
        undecided &= ~np.isin(group, group[small])
    return drawn[groups]


def _rank_in_time(flows: Flows, classes: np.ndarray) -> np.ndarray:
    """Within each row's class. Rows without a time come first, and equal times keep the table's order."""
    table = pl.DataFrame({"time": flows.tags["time"].to_physical().fill_null(-(2**62)), "class": classes})
    return table.select(pl.col("time").rank("ordinal").over("class"))["time"].to_numpy().astype(np.int64) - 1


def _latest(flows: Flows, share: float) -> np.ndarray:
    classes = _class_numbers(flows)
    sizes = np.bincount(classes)[classes]
    first = np.maximum(sizes - np.maximum(np.rint(sizes * share), 1), 1)
    return (_rank_in_time(flows, classes) >= first) & flows.tags["time"].is_not_null().to_numpy()


def _held_out_groups(flows: Flows, column: str, random: np.random.Generator, share: float) -> np.ndarray:
    """Whole groups, rarest class first, until each class has about its share on the test side."""
    groups = _find_column(flows, column).cast(pl.String).fill_null("").rank("dense").to_numpy() - 1
    if groups.max() == 0:
        raise InputError(f"--split group:{column} needs two or more groups, but that column has one value.")
    members = [flows.is_class(name) for name in flows.class_counts()]
    counts = np.array([np.bincount(groups[member], minlength=groups.max() + 1) for member in members])
    totals = counts.sum(axis=1)
    shuffled = random.permutation(counts.shape[1])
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
