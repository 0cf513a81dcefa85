"""Means and paired differences over seeds, with their intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nidsmith.evaluation.confidence import UNMEASURED, Estimate


def over_seeds(values: ArrayLike) -> Estimate:
    """The mean of one value for each seed, with Student's 95% interval. Give differences for a paired one.

    NaN is left out. A single value has no interval.
    """
    from scipy.special import stdtrit

    known = np.asarray(values, np.float64)
    known = known[~np.isnan(known)]
    if not len(known):
        return UNMEASURED
    count, mean = len(known), float(known.mean())
    half = float(stdtrit(count - 1, 0.975) * known.std(ddof=1) / count**0.5) if count > 1 else math.nan
    return Estimate(mean, mean - half, mean + half)


@dataclass(frozen=True)
class MethodScores:
    """The means over seeds of one combination of `options`."""

    options: dict[str, Any]
    seeds: int
    figures: dict[str, Estimate]


@dataclass(frozen=True)
class PairedDifference:
    """What `options` gain, seed by seed, over the same with `option` at its first value, `against`."""

    options: dict[str, Any]
    option: str
    against: Any
    figures: dict[str, Estimate]


def summarize(
    runs: pl.DataFrame, options: Sequence[str], compared: Sequence[str], figures: Sequence[str]
) -> tuple[list[MethodScores], list[PairedDifference]]:
    """`runs` has a `seed` and the columns named. Rows of one seed and the same `options` are averaged.

    An `amount` of null goes with every amount.
    """
    means = runs.group_by("seed", *options, maintain_order=True).agg(pl.col(figures).mean())
    groups = {
        key: {seed: np.array(values, float) for seed, *values in group.select("seed", *figures).iter_rows()}
        for key, group in means.group_by(options, maintain_order=True)
    }
    firsts = {
        name: runs[name].drop_nulls().first() if name == "amount" else runs[name][0] for name in options
    }

    def estimates(by_seed: list[np.ndarray]) -> dict[str, Estimate]:
        return dict(zip(figures, map(over_seeds, np.reshape(by_seed, (-1, len(figures))).T), strict=True))

    methods, differences = [], []
    for key, own in groups.items():
        shown = dict(zip(options, key, strict=True))
        methods.append(MethodScores(shown, len(own), estimates([*own.values()])))
        for option in (name for name in compared if shown[name] != firsts[name]):
            rival = shown | {option: firsts[option]}
            amounts = [rival["amount"], *([None, firsts["amount"]] if option == "augment" else [])]
            keys = (tuple((rival | {"amount": amount}).values()) for amount in amounts)
            if other := next((groups[each] for each in keys if each in groups), None):
                gains = estimates([own[seed] - other[seed] for seed in own if seed in other])
                differences.append(PairedDifference(shown, option, firsts[option], gains))
    return methods, differences
