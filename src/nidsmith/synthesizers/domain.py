"""The values that each feature takes in one class."""

from dataclasses import dataclass

import numpy as np

from nidsmith.schema.schema import Schema

_MAX_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Domain:
    """For each feature: its distinct finite values in order, and how many decimals they have, if few."""

    schema: Schema
    values: tuple[np.ndarray, ...]
    decimals: tuple[int | None, ...]
    always_finite: np.ndarray

    @classmethod
    def of(cls, schema: Schema, rows: np.ndarray) -> "Domain":
        values = tuple(np.unique(column[np.isfinite(column)]) for column in rows.T)
        return cls(schema, values, tuple(map(_decimals, values)), np.isfinite(rows).all(axis=0))

    @property
    def free(self) -> list[int]:
        """Places of the features that follow from no others."""
        return [place for place, name in enumerate(self.schema.names) if name not in self.schema.derived]

    @property
    def nominal(self) -> list[int]:
        return [place for place in self.free if self.schema.features[place].is_nominal]

    def nearest(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, changed in place by `confine`."""
        for place in self.free:
            self.confine(place, rows[:, place])
        return rows

    def confine(self, place: int, column: np.ndarray) -> None:
        """Keep a feature within its real range and precision, and a port or category to real values."""
        seen, decimals = self.values[place], self.decimals[place]
        if not len(seen):
            return
        if self.schema.features[place].is_nominal:
            nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, column)]
        else:
            nearest = (column if decimals is None else column.round(decimals)).clip(seen[0], seen[-1])
        np.copyto(column, nearest, where=self.always_finite[place] or np.isfinite(column))

    def is_as_finite(self, rows: np.ndarray) -> np.ndarray:
        """Which rows have NaN or infinity only in features where real rows do."""
        return (np.isfinite(rows) | ~self.always_finite).all(axis=1)


def _decimals(values: np.ndarray) -> int | None:
    with np.errstate(over="ignore", invalid="ignore"):
        return next((n for n in range(_MAX_DECIMALS + 1) if (values.round(n) == values).all()), None)
