"""A bounded sample of a stream of any length, in which rare rows all survive."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith.table.flows import Flows, concat

# Enough benign rows to set a threshold for one false alarm in 100,000.
MAX_BENIGN_ROWS = 300_000
MAX_ATTACK_ROWS = 150_000
_BENIGN, _UNLABELLED = "\0benign", "\0unlabelled"


def sample_stream(
    stream: Iterable[Flows], seed: int, benign_rows: int = MAX_BENIGN_ROWS, attack_rows: int = MAX_ATTACK_ROWS
) -> Flows:
    """All rows if they fit, else an even sample of each large label, weighted to stand for the whole.

    Attack labels share `attack_rows` equally; what a small label leaves over goes to the larger ones. Each
    row draws a ticket, and a label keeps its lowest, so the result does not depend on the stream's chunks.
    """
    random = np.random.default_rng(seed)
    seen: dict[str, int] = {}
    highest_ticket: dict[str, float] = {}
    parts: list[Flows] = []
    tickets: list[np.ndarray] = []

    def thin() -> None:
        table, drawn = concat(parts), np.concatenate(tickets)
        strata, keep = _strata(table), np.ones(len(drawn), bool)
        attack_cap = _equal_share([n for name, n in seen.items() if name != _BENIGN], attack_rows)
        for name, count in seen.items():
            if count > (cap := benign_rows if name == _BENIGN else attack_cap):
                member = (strata == name).to_numpy()
                highest_ticket[name] = np.sort(drawn[member])[:cap][-1]
                keep &= ~member | (drawn <= highest_ticket[name])
        parts[:], tickets[:] = [table if keep.all() else table.take(keep)], [drawn[keep]]

    for chunk in stream:
        strata, drawn = _strata(chunk), random.random(len(chunk))
        for name, count in strata.value_counts().iter_rows():
            seen[name] = seen.get(name, 0) + count
        if highest_ticket:
            keep = drawn <= strata.replace_strict(highest_ticket, default=1.0).to_numpy()
            chunk, drawn = chunk.take(keep), drawn[keep]
        parts.append(chunk)
        tickets.append(drawn)
        if sum(map(len, parts)) > 1.5 * (benign_rows + attack_rows):
            thin()
    thin()
    return _weighted(parts[0], seen) if highest_ticket else parts[0]


def _strata(flows: Flows) -> pl.Series:
    name = pl.when(pl.col("class") == flows.benign).then(pl.lit(_BENIGN)).otherwise(pl.col("label"))
    return flows.tags.select(name.fill_null(_UNLABELLED).alias("stratum")).to_series()


def _equal_share(sizes: list[int], room: int) -> int:
    """The largest cap on every size under which their sum fits `room`."""
    for index, size in enumerate(sorted(sizes)):
        if size > (cap := room // (len(sizes) - index)):
            return max(cap, 1)
        room -= size
    return max(sizes, default=0)


def _weighted(sample: Flows, seen: dict[str, int]) -> Flows:
    strata = _strata(sample)
    weights = {name: seen[name] / kept for name, kept in strata.value_counts().iter_rows()}
    note = (
        f"Sampled {len(sample):,} of {sum(seen.values()):,} rows. Large classes are thinned and weighted to "
        "stand for the whole; every row of a rare label is kept."
    )
    tags = sample.tags.with_columns(weight=strata.replace_strict(weights, return_dtype=pl.Float32))
    return replace(sample, tags=tags, notes=(*sample.notes, note))
