"""Formulas over ranges of values.

Rounding never reverses the order of two results, so ends computed in float64 enclose every value that the
same formula gives in float64.
"""

from typing import NamedTuple

import numpy as np

from nidsmith.schema.formula import Operations


class Range(NamedTuple):
    """The numbers from `low` to `high`, and NaN too where `nan`."""

    low: np.ndarray
    high: np.ndarray
    nan: np.ndarray

    @property
    def has_zero(self) -> np.ndarray:
        return (self.low <= 0) & (self.high >= 0)

    @property
    def has_infinity(self) -> np.ndarray:
        return np.isinf(self.low) | np.isinf(self.high)


def _range(low: np.ndarray, high: np.ndarray, nan: np.ndarray) -> Range:
    """An end with no value, such as infinity minus infinity, could be anything."""
    return Range(np.fmax(low, -np.inf), np.fmin(high, np.inf), nan)


def _add(a: Range, b: Range) -> Range:
    opposed = np.isnan(a.high + b.low) | np.isnan(a.low + b.high)
    return _range(a.low + b.low, a.high + b.high, a.nan | b.nan | opposed)


def _corners(operation: np.ufunc, a: Range, b: Range, nan: np.ndarray) -> Range:
    corners = [operation(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return _range(np.min(corners, axis=0), np.max(corners, axis=0), a.nan | b.nan | nan)


def _multiply(a: Range, b: Range) -> Range:
    return _corners(np.multiply, a, b, (a.has_zero & b.has_infinity) | (a.has_infinity & b.has_zero))


def _divide(a: Range, b: Range) -> Range:
    low, high, nan = _corners(np.divide, a, b, (a.has_zero & b.has_zero) | (a.has_infinity & b.has_infinity))
    return Range(np.where(b.has_zero, -np.inf, low), np.where(b.has_zero, np.inf, high), nan)


def _truth(always: np.ndarray, sometimes: np.ndarray, a: Range, b: Range) -> Range:
    """A comparison with NaN is false."""
    return Range((always & ~a.nan & ~b.nan) * 1.0, sometimes * 1.0, np.zeros_like(always))


def _below(a: Range, b: Range) -> Range:
    return _truth(a.high < b.low, a.low < b.high, a, b)


def _at_most(a: Range, b: Range) -> Range:
    return _truth(a.high <= b.low, a.low <= b.high, a, b)


def _equal(a: Range, b: Range) -> Range:
    return _truth((a.high <= b.low) & (b.high <= a.low), (a.low <= b.high) & (b.low <= a.high), a, b)


def _where(condition: Range, a: Range, b: Range) -> Range:
    first, second = (condition.low != 0) | (condition.high != 0) | condition.nan, condition.has_zero
    return Range(
        np.minimum(np.where(first, a.low, np.inf), np.where(second, b.low, np.inf)),
        np.maximum(np.where(first, a.high, -np.inf), np.where(second, b.high, -np.inf)),
        (first & a.nan) | (second & b.nan),
    )


ON_RANGES: Operations = {
    "number": lambda number: Range(np.array(number), np.array(number), np.array(False)),
    "+": _add,
    "-": lambda a, b: _add(a, Range(-b.high, -b.low, b.nan)),
    "*": _multiply,
    "/": _divide,
    "<": _below,
    "<=": _at_most,
    ">": lambda a, b: _below(b, a),
    ">=": lambda a, b: _at_most(b, a),
    "==": _equal,
    "min": lambda a, b: Range(np.minimum(a.low, b.low), np.minimum(a.high, b.high), a.nan | b.nan),
    "max": lambda a, b: Range(np.maximum(a.low, b.low), np.maximum(a.high, b.high), a.nan | b.nan),
    "floor": lambda a: Range(np.floor(a.low), np.floor(a.high), a.nan),
    "sqrt": lambda a: Range(np.sqrt(np.maximum(a.low, 0)), np.sqrt(np.maximum(a.high, 0)), a.nan),
    "where": _where,
}
