"""Boxes that enclose every allowed change of a row, narrowed by the schema's relations."""

from dataclasses import dataclass, replace

import numpy as np

from nidsmith.robustness.perturbations import PerturbationSet, contradicts, take_rows
from nidsmith.robustness.proof.interval_arithmetic import ON_RANGES, Range
from nidsmith.schema.formula import evaluate
from nidsmith.schema.validity import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

# A little more than validity tolerates, to cover the rounding of that test itself.
_RELATIVE, _ABSOLUTE = 1.001 * RELATIVE_TOLERANCE, 1.001 * ABSOLUTE_TOLERANCE


@dataclass(frozen=True, eq=False)
class Boxes:
    """Box i holds changes of the perturbation set's row `owner[i]`.

    A cell takes the numbers from `low` to `high`, none if `low` is above `high`, and NaN where `nan`.
    """

    allowed: PerturbationSet
    owner: np.ndarray
    low: np.ndarray
    high: np.ndarray
    nan: np.ndarray

    @classmethod
    def around(cls, allowed: PerturbationSet) -> Boxes:
        schema, rows = allowed.schema, allowed.rows
        low, high, nan = rows.copy(order="F"), rows.copy(order="F"), np.isnan(rows)
        low[:, allowed.movable] = np.fmin(allowed.low, low[:, allowed.movable])
        high[:, allowed.movable] = np.fmax(allowed.high, high[:, allowed.movable])
        for name, column in allowed.column.items():
            # A category that the model never saw reaches it as NaN.
            is_open = (allowed.low[:, column] < allowed.high[:, column]) & (schema[name].kind == "category")
            nan[:, schema.index[name]] |= is_open | (name in schema.derived)
        only_nan = np.isnan(low)
        low[only_nan], high[only_nan] = np.inf, -np.inf
        return cls(allowed, np.arange(len(allowed)), low, high, nan).narrowed()

    def __len__(self) -> int:
        return len(self.owner)

    @property
    def is_empty(self) -> np.ndarray:
        return ((self.low > self.high) & ~self.nan).any(axis=1)

    def take(self, indices: np.ndarray) -> Boxes:
        low, high, nan = (take_rows(cells, indices) for cells in (self.low, self.high, self.nan))
        return Boxes(self.allowed, self.owner[indices], low, high, nan)

    def narrowed(self) -> Boxes:
        schema, rows = self.allowed.schema, take_rows(self.allowed.rows, self.owner)
        low, high, nan = (cells.copy(order="F") for cells in (self.low, self.high, self.nan))

        def read(name: str) -> Range:
            index = schema.index[name]
            none = low[:, index] > high[:, index]
            ends = np.where(none, -np.inf, low[:, index]), np.where(none, np.inf, high[:, index])
            return Range(*ends, nan[:, index])

        def narrow(index: int, least: np.ndarray, most: np.ndarray, exempt: np.ndarray) -> None:
            value = rows[:, index]
            if schema.features[index].is_whole:
                least, most, exempt = np.ceil(least), np.floor(most), exempt | (value > np.floor(value))
            # A cell that came out of line may stay as it came.
            kept = np.where(exempt, value, np.nan)
            np.maximum(low[:, index], np.fmin(least, kept), out=low[:, index])
            np.minimum(high[:, index], np.fmax(most, kept), out=high[:, index])

        for index in self.allowed.movable:
            narrow(index, low[:, index], high[:, index], np.zeros(len(rows), bool))
        for group in self.allowed.one_hot:
            # Unless the row came with a broken group, and may stay so.
            whole = (rows[:, group].sum(axis=1) == 1)[:, None]
            others_least, others_most = (e[:, group].sum(axis=1)[:, None] - e[:, group] for e in (low, high))
            low[:, group] = np.where(whole, np.maximum(low[:, group], 1 - others_most), low[:, group])
            high[:, group] = np.where(whole, np.minimum(high[:, group], 1 - others_least), high[:, group])
        for rule in self.allowed.relations:
            if rule.feature not in self.allowed.column:
                continue
            index, limit = schema.index[rule.feature], evaluate(rule.tree, read, ON_RANGES)
            least = limit.low * (1 - _RELATIVE * np.sign(limit.low)) - _ABSOLUTE
            most = limit.high * (1 + _RELATIVE * np.sign(limit.high)) + _ABSOLUTE
            # A learnt equality may be an accident, so its feature may as well stay.
            exempt = contradicts(schema, rule, rows) | (not rule.declared)
            if rule.op == "=":
                nan[:, index] &= limit.nan | (exempt & np.isnan(rows[:, index]))
            else:
                least = np.where(limit.nan | (rule.op == "<="), -np.inf, least)
                most = np.where(limit.nan | (rule.op == ">="), np.inf, most)
            narrow(index, least, most, exempt)
        return replace(self, low=low, high=high, nan=nan)

    def split(self, feature: np.ndarray, threshold: np.ndarray, nan_right: np.ndarray) -> Boxes:
        """Each box in two, parted exactly as a tree's node parts float32 values."""
        with np.errstate(over="ignore"):
            above = np.nextafter(threshold, np.float32(np.inf)).astype(np.float64)
            # Past the largest float32, rounding goes as if the next one were 2 ** 128.
            middle = (np.maximum(threshold.astype(np.float64), -(2.0**128)) + np.minimum(above, 2.0**128)) / 2
            last_left = np.where(middle.astype(np.float32) > threshold, np.nextafter(middle, -np.inf), middle)
        last_left[threshold == np.inf] = np.inf
        left, right = np.arange(len(self)), np.arange(len(self)) + len(self)
        halves = self.take(np.tile(left, 2))
        halves.high[left, feature] = np.minimum(self.high[left, feature], last_left)
        halves.low[right, feature] = np.maximum(self.low[left, feature], np.nextafter(last_left, np.inf))
        halves.high[right[threshold == np.inf], feature[threshold == np.inf]] = -np.inf
        halves.nan[np.where(nan_right, left, right), feature] = False
        return halves.narrowed()
