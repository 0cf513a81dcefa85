"""Numbers and users' text as every renderer shows them."""

import math
import re

from nidsmith.evaluation.confidence import Estimate
from nidsmith.report.document import Cell

DASH = "\N{EN DASH}"
# Control characters and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def cell_text(cell: Cell) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return DASH
    if isinstance(cell, str):
        return printable(cell)
    return f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}"


def percent(share: float) -> str:
    """Enough digits that a small rate never reads as 0%, nor a near miss as 100%."""
    if math.isnan(share):
        return DASH
    gap = min(abs(share), abs(1 - share))
    digits = 0 if gap == 0 else min(6, max(1, 1 - math.floor(math.log10(gap * 100))))
    text = f"{share * 100:.{digits}f}"
    return f"{text.rstrip('0').rstrip('.') if digits else text}%"


def with_interval(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return DASH
    return f"{estimate.value:.3f} ({estimate.low:.3f}{DASH}{estimate.high:.3f})"


def percent_with_interval(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return DASH
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"
