"""Estimates with 95% confidence intervals."""

import math
from dataclasses import dataclass

import numpy as np

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A measured value and its 95% interval. All are NaN if there was nothing to measure."""

    value: float
    low: float
    high: float


UNMEASURED = Estimate(math.nan, math.nan, math.nan)


def proportion(hits: float, trials: float) -> Estimate:
    """Wilson's score interval, which stays honest at 0 hits and with few trials."""
    if trials == 0:
        return UNMEASURED
    share, spread = float(hits / trials), float(_Z**2 / trials)
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)))


def weighted_proportion(hits: np.ndarray, weights: np.ndarray) -> Estimate:
    """The share of true values among sampled rows, with Kish's effective number of rows."""
    rows = weights.sum() ** 2 / (weights**2).sum() if len(weights) else 0
    return proportion(rows and np.average(hits, weights=weights) * rows, rows)


def f1_from_overlap(overlap: Estimate) -> Estimate:
    """F1 rises with hits / (hits + false claims + misses), a proportion, whose interval it inherits."""
    return Estimate(*(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high)))
