"""The values that each feature takes in one class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nidsmith.schema.schema import Schema
from nidsmith.synthesis.program import Program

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

    @cached_property
    def free(self) -> list[int]:
        """Places of the features that follow from no others."""
        return [index for index, name in enumerate(self.schema.names) if name not in self.schema.derived]

    @cached_property
    def nominal(self) -> list[int]:
        return [index for index in self.free if self.schema.features[index].is_nominal]

    def snap_nominal(self, rows: np.ndarray) -> None:
        """Move ports and categories, in place, to the nearest real value."""
        for index in self.nominal:
            if len(seen := self.values[index]):
                column = rows[:, index]
                nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, column)]
                np.copyto(column, nearest, where=self.always_finite[index] or ~np.isnan(column))

    def confine(self, index: int, program: Program) -> None:
        """Add to `program` what keeps a feature within its real range and precision."""
        if len(seen := self.values[index]):
            program.confine(index, seen[0], seen[-1], self.decimals[index])


def _decimals(values: np.ndarray) -> int | None:
    with np.errstate(over="ignore", invalid="ignore"):
        return next((n for n in range(_MAX_DECIMALS + 1) if (values.round(n) == values).all()), None)
