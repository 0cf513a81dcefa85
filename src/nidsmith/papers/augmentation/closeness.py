"""Section 3.6: how close generated Botnet rows are to real ones."""

from dataclasses import dataclass

import numpy as np

from nidsmith.papers.scores import Spread

CURVE_POINTS = 50


@dataclass(frozen=True)
class Closeness:
    """Of one feature. The paper does not say how it pairs rows, so here are both extremes.

    `by_rank` pairs the smallest values, then the next, and so on. `at_random` pairs rows by chance, and
    `real_at_random` does so with the real rows on both sides: what a perfect generator would get.
    The sums run over sorted values, at CURVE_POINTS + 1 even steps.
    """

    by_rank: Spread
    at_random: Spread
    real_at_random: Spread
    real_sums: list[float]
    generated_sums: list[float]


def compare(real: np.ndarray, generated: np.ndarray, seed: int) -> Closeness:
    """The same number of values on both sides."""
    random = np.random.default_rng(seed)
    real, generated = np.sort(real.astype(np.float64)), np.sort(generated.astype(np.float64))
    steps = np.linspace(0, len(real), CURVE_POINTS + 1).astype(int)
    return Closeness(
        _cosine(real, generated),
        _cosine(real, random.permutation(generated)),
        _cosine(real, random.permutation(real)),
        *(np.cumsum(np.append(0, values))[steps].tolist() for values in (real, generated)),
    )


def _cosine(left: np.ndarray, right: np.ndarray) -> Spread:
    lengths = np.linalg.norm(left) * np.linalg.norm(right)
    return Spread.of(left @ right / lengths if lengths else np.nan)
