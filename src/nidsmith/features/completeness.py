"""Telling a whole log from a sampled or shuffled table, whose context would be unlike that of its traffic."""

from collections import Counter

import numpy as np
import polars as pl

from nidsmith.features.connection import TCP
from nidsmith.table.flows import Flows

SHUFFLED = "shuffled"
_FEWEST_ROWS, _MOST_ROWS = 50, 20_000
_ORDERED_ROWS = 4000
_ENOUGH_ROWS = 500_000
# A log's neighbouring rows are far closer in time than any two, and seldom further than a meter's timeouts.
_SHUFFLED_RATIO, _SHUFFLED_SECONDS = 0.4, 900
# Hosts that count their source ports up do so in steps this small, at least now and then.
_SMALL_STEP, _FEWEST_PEERS = 4, 20


class CompletenessCheck:
    """Judges a stream by most of its rows. It cannot see that a few flows are missing."""

    def __init__(self) -> None:
        self._rows = Counter[str | None]()

    def add(self, flows: Flows) -> None:
        if len(flows) >= _FEWEST_ROWS and self._rows.total() < _ENOUGH_ROWS:
            some = flows.take(np.arange(min(len(flows), _MOST_ROWS)))
            is_sample = _skips_row_numbers(some) or _skips_source_ports(some)
            self._rows["a sample" if is_sample else SHUFFLED if is_shuffled(some) else None] += len(flows)

    @property
    def fault(self) -> str | None:
        """What the rows are, if they are no whole log."""
        faults = [fault for fault, _ in self._rows.most_common() if fault]
        return faults[0] if 2 * self._rows[None] < self._rows.total() else None


def is_shuffled(flows: Flows) -> bool:
    """Rows may be in the order of their starts or of their ends, from the first or from the last."""

    if flows.tags["time"].count() < _FEWEST_ROWS:
        return False

    def is_mixed(column: pl.Series) -> bool:
        times = column.head(_ORDERED_ROWS).drop_nulls().to_physical().to_numpy() / 1e6
        if len(times) < _FEWEST_ROWS:
            return True
        steps, apart = np.diff(times), np.abs(times - np.random.default_rng(0).permutation(times))
        least = max(_SHUFFLED_RATIO * np.median(apart), _SHUFFLED_SECONDS)
        return bool(min((steps > least).mean(), (steps < -least).mean()) > 0.2)

    return is_mixed(flows.tags["time"]) and is_mixed(
        flows.endpoints.get_column("end", default=flows.tags["time"])
    )


def _skips_row_numbers(flows: Flows) -> bool:
    for column in flows.extras:
        if column.name.casefold() in ("id", "index", "unnamed: 0"):
            numbers = column.cast(pl.Int64, strict=False).drop_nulls().unique().sort().to_numpy()
            if len(numbers) > len(flows) // 2 and (np.diff(numbers) > 1).mean() > 0.5:
                return True
    return False


def _skips_source_ports(flows: Flows) -> bool:
    """Judged by the hosts whose TCP connections mostly come from a higher port than the one before.

    A host that is seen with few peers does not count: its other connections may well pass elsewhere.
    """
    if not {"src_ip", "src_port", "protocol"} <= set(flows.endpoints.columns):
        return False
    step = pl.col("src_port").diff()
    hosts = (
        flows.endpoints.with_columns(flows.tags["time"])
        .filter(protocol=TCP)
        .sort("time", "src_port")
        .group_by("src_ip")
        .agg(
            pl.len(),
            pl.col("dst_ip").n_unique(),
            rising=step.is_between(1, 5000).mean(),
            small=step.is_between(1, _SMALL_STEP).mean(),
        )
        .filter(pl.col("len") >= _FEWEST_ROWS, pl.col("dst_ip") >= _FEWEST_PEERS, pl.col("rising") > 0.7)
    )
    thinned = hosts.filter(pl.col("small") < 0.05)["len"].sum()
    return thinned > max(hosts["len"].sum() / 2, len(flows) / 10)
