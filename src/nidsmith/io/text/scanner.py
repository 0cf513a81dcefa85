"""A compiled scanner for plain blocks of separated numbers, which polars parses at a third of the speed.

It declines any block that it could not read exactly as polars would, and leaves the text cells to polars.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import float64, int64, njit, uint64
from numba.extending import intrinsic

_LINE_FEED, _RETURN, _QUOTE, _MINUS, _PLUS, _POINT, _ZERO, _E = b'\n\r"-+.0e'
_LOWER_CASE = 0x20
_NAN, _INF, _INFINITY = (int.from_bytes(word, "big") for word in (b"nan", b"inf", b"infinity"))
# The powers of ten that a double holds exactly.
_TENS = np.array([float(10**power) for power in range(23)])
_HAS_FRACTIONS, _HAS_BLANKS = 1, 2


@dataclass(frozen=True)
class Scanned:
    """`numbers` has an array for each numeric column, int32 where that loses nothing; blank cells are NaN.

    `texts` holds the other columns as separated lines, each line with an empty cell at its end.
    """

    numbers: list[np.ndarray]
    has_blanks: np.ndarray
    texts: bytes


def scan(block: bytes, rows: int, separator: str, is_number: np.ndarray) -> Scanned | None:
    """`block` is `rows` lines, each ended by a line feed. None if it has quotes, odd rows or odd numbers."""
    data = np.frombuffer(block, np.uint8)
    # An odd number of cache lines between columns keeps them from evicting each other.
    values = np.empty((np.count_nonzero(is_number), (rows // 8 + 1 | 1) * 8))
    traits = np.zeros(len(values), np.uint8)
    texts = np.empty(len(data) + rows, np.uint8)
    size = _scan(data, rows, ord(separator), is_number, values, traits, texts)
    if size < 0:
        return None
    # Two large arrays take far fewer page faults than one for each column.
    whole = iter(np.empty((np.count_nonzero(traits == 0), rows), np.int32))
    real = iter(np.empty((np.count_nonzero(traits), rows)))
    numbers = [next(real if trait else whole) for trait in traits]
    for column, found in zip(numbers, values, strict=True):
        column[:] = found[:rows]
    return Scanned(numbers, traits & _HAS_BLANKS > 0, texts[:size].tobytes())


# Counting references to the arrays would take three quarters of the time.
@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
def _scan(
    data: np.ndarray,
    rows: int,
    separator: int,
    is_number: np.ndarray,
    values: np.ndarray,
    traits: np.ndarray,
    texts: np.ndarray,
) -> Any:
    """The size of `texts`, or -1. No loop passes a line feed, so none passes the end of `data`."""
    at, size, one, width = uint64(0), uint64(0), uint64(1), len(is_number)
    for row in range(rows):
        slot = uint64(0)
        for column in range(width):
            if is_number[column]:
                start = at
                at, digits = _digits(data, start, uint64(0))
                if data[at] == separator and at - start - one < uint64(9) and column < width - 1:
                    values[slot, uint64(row)] = int64(digits)
                    slot, at = slot + one, at + one
                    continue
                value, at, trait = _number(data, start, at, digits)
                values[slot, uint64(row)] = value
                traits[slot] |= trait
                slot += one
            else:
                while not _ends_text(data[at], separator):
                    texts[size] = data[at]
                    size, at = size + one, at + one
                texts[size] = separator
                size += one
            if column == width - 1 and data[at] == _RETURN:
                at += one
            if data[at] != (_LINE_FEED if column == width - 1 else separator):
                return -1
            at += one
        texts[size] = _LINE_FEED
        size += one
    return int64(size)


@njit(inline="always")
def _number(data: np.ndarray, start: Any, at: Any, digits: Any) -> tuple[float, Any, int]:
    """The value, where it ends, and its traits. `digits` are those between `start` and `at`.

    A number that cannot be read ends at a byte that is no separator, which the caller then declines.
    """
    one, sign, first = uint64(1), 1.0, start
    if at == start and data[at] == _MINUS:
        sign, first = -1.0, start + one
        at, digits = _digits(data, first, digits)
    count, power = int64(at - first), 0
    if data[at] == _POINT:
        point = at
        at, digits = _digits(data, at + one, digits)
        power = -int64(at - point - one)
        count -= power
    if at == first:
        word = 0
        while int64(at - first) < 8 and ord("a") <= data[at] | _LOWER_CASE <= ord("z"):
            word, at = word << 8 | int64(data[at]) | _LOWER_CASE, at + one
        if (word == _INF) | (word == _INFINITY):
            return sign * np.inf, at, _HAS_FRACTIONS
        return np.nan, at if word == 0 or word == _NAN else start, _HAS_FRACTIONS if word else _HAS_BLANKS
    if data[at] | _LOWER_CASE == _E:
        mark = data[at + one]
        digits_from = at + one + uint64((mark == _MINUS) | (mark == _PLUS))
        at, exponent = _digits(data, digits_from, uint64(0))
        if not 0 < int64(at - digits_from) < 4:
            return np.nan, start, 0
        power += -int64(exponent) if mark == _MINUS else int64(exponent)
    if count > 18:
        while data[first] == _ZERO or data[first] == _POINT:
            count, first = count - (data[first] == _ZERO), first + one
    exact = int64(digits)
    if not 0 < count <= 18 or abs(power) >= len(_TENS):
        return np.nan, start, 0
    value = _scaled(exact, power)
    return sign * value, at, 0 if value < 2**31 and value == np.floor(value) else _HAS_FRACTIONS


@njit(inline="always")
def _ends_text(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LINE_FEED) | (byte == _RETURN) | (byte == _QUOTE)


@njit(inline="always")
def _digits(data: np.ndarray, at: Any, digits: Any) -> tuple[Any, Any]:
    while _ZERO <= data[at] <= _ZERO + 9:
        digits, at = digits * uint64(10) + uint64(data[at] - _ZERO), at + uint64(1)
    return at, digits


@njit(inline="always")
def _scaled(digits: int, power: int) -> float:
    """`digits` times ten to the `power`, rounded once: what the first rounding lost is added back."""
    high, ten = float(digits), _TENS[abs(power)]
    if digits < 2**53:
        return high / ten if power < 0 else high * ten
    low = float(digits - int(high))
    if power < 0:
        quotient = high / ten
        return quotient + (_multiply_add(-quotient, ten, high) + low) / ten
    product = high * ten
    return product + (_multiply_add(high, ten, -product) + low * ten)


def _fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c without rounding in between."""
    return float64(float64, float64, float64), lambda context, builder, signature, arguments: builder.fma(
        *arguments
    )


_multiply_add: Any = intrinsic(_fused)
