"""Checks on what a user or a file gives a synthesizer: its settings, and the arrays that it learnt."""

import numpy as np

from nidsmith.errors import InputError
from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require


def check_ranges(settings: object, **ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if not all(low <= number <= high for number in np.ravel(value)):
            raise InputError(f"{name} is {value!r:.60}, but must be from {low:,} to {high:,}")


def checked(
    arrays: Arrays, name: str, dtype: type, *shape: int | None, below: int | None = None
) -> np.ndarray:
    """One array, if it has this type and shape, where None is any length. With `below`, it holds indices."""
    require(name in arrays, f"it lacks the array {name!r}")
    array = arrays[name]
    fits = array.dtype == dtype and array.ndim == len(shape)
    require(
        fits and all(want in (None, n) for n, want in zip(array.shape, shape, strict=True)),
        f"the array {name!r} has the wrong type or shape",
    )
    require(below is None or ((array >= 0) & (array < below)).all(), f"an index in {name!r} is out of range")
    return array
