"""Figures as table cells, for the reports of both papers."""

import math
from collections.abc import Sequence

from nidsmith.papers.scores import ClassScores, Scores, Spread
from nidsmith.phrases import listing
from nidsmith.report.wording import DASH, percent

TRIPLE_NOTE = "Each cell is precision/recall/F1."


def triple(values: Sequence[float] | ClassScores | None) -> str | None:
    if isinstance(values, ClassScores):
        values = [values.precision.mean, values.recall.mean, values.f1.mean]
    return None if values is None else "/".join(f"{value:.2f}" for value in values)


def ranged(spread: Spread) -> str | None:
    """The mean, with the range over seeds where that shows."""
    if math.isnan(spread.mean):
        return None
    low, high = f"{spread.low:.2f}", f"{spread.high:.2f}"
    return f"{spread.mean:.3f}" + (f" ({low}{DASH}{high})" if low != high else "")


def alarms(scores: Scores) -> str:
    return percent(scores.false_alarm_rate.mean)


def seeds_text(seeds: Sequence[int]) -> str:
    if len(seeds) == 1:
        return f"Seed {seeds[0]}."
    return f"Means over seeds {listing(map(str, seeds))}; in brackets, the range over seeds."
