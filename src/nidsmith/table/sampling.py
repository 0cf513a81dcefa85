"""The one sampler: large strata are thinned, rare ones kept whole, and weights make up for what is gone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith.table.flows import Flows, concat

# Enough benign rows to set a threshold for one false alarm in 100,000.
MAX_BENIGN_ROWS = 300_000
MAX_ATTACK_ROWS = 150_000


def weighted_sample(
    strata: np.ndarray, caps: int | Sequence[int] | np.ndarray, tickets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of at most `caps[s]` rows of each stratum s, in order, and weights that keep its total.

    A stratum keeps the rows with the lowest `tickets`, which are random numbers.
    """
    sizes, keep = np.bincount(strata), np.ones(len(strata), bool)
    limits = np.full(len(sizes), caps) if np.isscalar(caps) else np.asarray(caps)[: len(sizes)]
    for stratum in np.flatnonzero(sizes > limits):
        members = np.flatnonzero(strata == stratum)
        keep[members[np.argpartition(tickets[members], limits[stratum])[limits[stratum] :]]] = False
    kept = np.flatnonzero(keep)
    whole, left = (np.bincount(strata[rows], weights[rows])[strata[kept]] for rows in (slice(None), kept))
    return kept, weights[kept] * (whole / left)


def weights_of(flows: Flows) -> np.ndarray:
    """How many rows each row stands for."""
    return flows.tags["weight"].to_numpy().astype(np.float64)


def equal_share(sizes: Iterable[int], room: int) -> int:
    """The largest cap on every size under which their sum fits `room`."""
    ascending = np.sort(np.fromiter(sizes, int))
    caps = (room - np.cumsum(ascending) + ascending) // np.arange(len(ascending), 0, -1)
    return int(caps.max(initial=1))


def sample_stream(
    stream: Iterable[Flows], seed: int, benign_rows: int = MAX_BENIGN_ROWS, attack_rows: int = MAX_ATTACK_ROWS
) -> Flows:
    """All rows if they fit, else a sample of each large label. It does not depend on the stream's chunks.

    Attack labels share `attack_rows` equally; what a small label leaves over goes to the larger ones.
    """
    random, numbers = np.random.default_rng(seed), {"\0benign": 0}
    sizes, totals = Counter[int](), Counter[int]()
    # A row above its stratum's highest kept ticket would only be dropped later.
    highest: dict[int, float] = {}
    parts: list[tuple[Flows, np.ndarray, np.ndarray]] = []

    def thin() -> None:
        tables, *arrays = zip(*parts, strict=True)
        table, (strata, tickets) = concat(tables), map(np.concatenate, arrays)
        cap = equal_share((size for stratum, size in sizes.items() if stratum), attack_rows)
        caps = [benign_rows] + [cap] * len(numbers)
        kept, _ = weighted_sample(strata, caps, tickets, np.ones(len(strata)))
        parts[:] = [(table if len(kept) == len(table) else table.take(kept), strata[kept], tickets[kept])]
        for stratum in (stratum for stratum, size in sizes.items() if size > caps[stratum]):
            highest[stratum] = tickets[kept][strata[kept] == stratum].max()

    for chunk in stream:
        strata, tickets = _strata(chunk, numbers), random.random(len(chunk))
        sizes.update(dict(enumerate(np.bincount(strata))))
        totals.update(dict(enumerate(np.bincount(strata, weights_of(chunk)))))
        keep = tickets <= np.array([highest.get(stratum, 1.0) for stratum in numbers.values()])[strata]
        parts.append((chunk if keep.all() else chunk.take(keep), strata[keep], tickets[keep]))
        if sum(len(part[0]) for part in parts) > 1.5 * (benign_rows + attack_rows):
            thin()
    thin()
    sample, strata, _ = parts[0]
    if not highest:
        return sample
    wanted = np.array([totals[stratum] for stratum in numbers.values()])[strata]
    weights = weights_of(sample) * wanted / np.bincount(strata, weights_of(sample))[strata]
    note = (
        f"Sampled {len(sample):,} of {sizes.total():,} rows. Large classes are thinned and weighted to "
        "stand for the whole; every row of a rare label is kept."
    )
    tags = sample.tags.with_columns(weight=pl.Series(weights, dtype=pl.Float32))
    return replace(sample, tags=tags, notes=(*sample.notes, note))


def _strata(flows: Flows, numbers: dict[str, int]) -> np.ndarray:
    """A number for each row: 0 if it is benign, else that of its label. `numbers` gains new labels."""
    name = pl.when(pl.col("class") == flows.benign).then(pl.lit("\0benign")).otherwise(pl.col("label"))
    names = flows.tags.select(name.fill_null("\0unlabelled")).to_series()
    for label in names.unique():
        numbers.setdefault(label, len(numbers))
    return names.cast(pl.Enum(list(numbers))).to_physical().to_numpy().astype(np.int64)
