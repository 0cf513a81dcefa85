"""Columns that tell attacks from benign rows all by themselves."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.table.flows import Flows
from nidsmith.table.layout import Role

_BINS = 64
_FEWEST_ROWS = 10
# The detection rate less the false-alarm rate from which a column is reported.
_GIVES_AWAY = 0.9


@dataclass(frozen=True)
class Leak:
    column: str
    role: Role
    detection_rate: float
    false_alarm_rate: float


def find_leaks(flows: Flows) -> tuple[Leak, ...]:
    """Strongest first. A lookup table on one column is filled from every other row and tested on the rest.

    Finds nothing unless there are 10 benign rows and 10 attacks, and misses leaks that take two columns.
    """
    flows = flows.take(flows.classes.is_not_null().to_numpy())
    is_attack = ~flows.is_class(flows.benign)
    benign, attacks = (
        np.random.default_rng(0).permutation(np.flatnonzero(side)) for side in (~is_attack, is_attack)
    )
    if min(len(benign), len(attacks)) < _FEWEST_ROWS:
        return ()
    leaks = []
    for column in flows.layout.columns:
        values: pl.Series | None
        if column.role == "feature":
            values = flows.features.get_column(column.name, default=None)
        elif column.role == "time":
            values = flows.tags["time"].to_physical() if column.name else None
        else:
            values = flows.extras.get_column(column.heading, default=None)
        if values is None:
            continue
        bins = _bins(values)
        shares = [
            np.bincount(bins[side[::2]], minlength=bins.max() + 1) / len(side[::2])
            for side in (benign, attacks)
        ]
        alerts = (shares[1] > shares[0])[bins]
        detected, false_alarms = float(alerts[attacks[1::2]].mean()), float(alerts[benign[1::2]].mean())
        if detected - false_alarms >= _GIVES_AWAY:
            leaks.append(Leak(column.heading, column.role, detected, false_alarms))
    return tuple(sorted(leaks, key=lambda leak: leak.false_alarm_rate - leak.detection_rate))


def _bins(values: pl.Series) -> np.ndarray:
    """A bin for each text, and for each number if there are few; otherwise ranges of about equal rows."""
    if not values.dtype.is_numeric():
        return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    numbers = values.cast(pl.Float64).to_numpy()
    ordered = np.sort(numbers)
    edges = np.unique(ordered)
    if len(edges) <= _BINS:
        return np.searchsorted(edges, numbers)
    step = len(ordered) // min(_BINS, len(ordered) // _FEWEST_ROWS)
    edges, repeats = np.unique(ordered[::step], return_counts=True)
    # A common value such as 0 often differs from its neighbours, so its bin ends right after it.
    edges = np.union1d(edges, np.nextafter(edges[repeats > 1], np.inf))
    return np.searchsorted(edges, numbers, "right")
