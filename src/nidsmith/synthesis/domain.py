"""The values that each feature takes in one class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import enforce, is_valid

_MAX_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Domain:
    """For each feature: its distinct finite values in order, and whether it has no others."""

    schema: Schema
    values: tuple[np.ndarray, ...]
    always_finite: np.ndarray

    @classmethod
    def of(cls, schema: Schema, rows: np.ndarray) -> Domain:
        values = tuple(np.unique(column[np.isfinite(column)]) for column in rows.T)
        return cls(schema, values, np.isfinite(rows).all(axis=0))

    @cached_property
    def decimals(self) -> list[int | None]:
        """How many each feature's values have, if few."""
        return list(map(_decimals, self.values))

    @cached_property
    def free(self) -> list[int]:
        """Places of the features that follow from no others."""
        return [index for index, name in enumerate(self.schema.names) if name not in self.schema.derived]

    @cached_property
    def nominal(self) -> list[int]:
        return [index for index in self.free if self.schema.features[index].is_nominal]

    def confine(self, rows: np.ndarray, index: int) -> None:
        """Move a feature, in place, into its real range and precision; a port or category to a real value."""
        column, seen = rows[:, index], self.values[index]
        if len(seen) and self.schema.features[index].is_nominal:
            nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, column)]
            np.copyto(column, nearest, where=self.always_finite[index] or ~np.isnan(column))
        elif len(seen):
            column.clip(seen[0], seen[-1], out=column)
            if (decimals := self.decimals[index]) is not None:
                column[:] = column.round(decimals) + 0.0  # -0.0 would turn a rate into minus infinity.

    def mend(self, rows: np.ndarray) -> np.ndarray:
        """Repair rows in place, and say which are valid then."""
        for index in self.free:
            self.confine(rows, index)
        for relation in self.schema.relations:
            enforce(self.schema, relation, rows)
        return is_valid(self.schema, rows) & np.isfinite(rows).all(axis=1, where=self.always_finite)


def _decimals(values: np.ndarray) -> int | None:
    with np.errstate(over="ignore", invalid="ignore"):
        return next((n for n in range(_MAX_DECIMALS + 1) if (values.round(n) == values).all()), None)
