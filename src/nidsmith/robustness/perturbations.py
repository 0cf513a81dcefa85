"""The one definition of what a threat model allows for given rows, and the projection onto it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nidsmith.schema.formula import evaluate
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Amount, ThreatModel, amount_formula
from nidsmith.schema.validity import breaks, enforce, right_side


def differs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left != right) & ((left == left) | (right == right))


def take_rows(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`rows[places]` in column-major order, which relations and trees read fastest."""
    return rows.T.take(indices, axis=1).T


@dataclass(frozen=True, eq=False)
class PerturbationSet:
    """Attack rows of one class, with how far each cell may move.

    A changed row is allowed if each changed cell lies from `low` to `high` and is a valid value, and each
    relation that a change touches holds. `low` and `high` have a column for each feature in `movable`.
    """

    schema: Schema
    rows: np.ndarray
    movable: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls, schema: Schema, threat_model: ThreatModel, attack: str, rows: np.ndarray, budget: float = 1.0
    ) -> "PerturbationSet":
        """`budget` scales every amount. Free features stay free."""
        rows = np.asfortranarray(rows, np.float64)
        entries = threat_model.allowances_of(attack)
        names = sorted(threat_model.movable(attack, schema), key=schema.index.__getitem__)

        def widest(name: str, amounts: list[Amount]) -> np.ndarray:
            most = np.zeros(len(rows))
            for amount in amounts if budget else ():
                value = evaluate(amount_formula(name, amount), lambda read: rows[:, schema.index[read]])
                most = np.fmax(most, value * budget)
            return most

        low, high = (np.empty((len(rows), len(names)), order="F") for _ in range(2))
        for column, name in enumerate(names):
            grow = [entry.grow[name] for entry in entries if name in entry.grow]
            shrink = [entry.shrink[name] for entry in entries if name in entry.shrink]
            least, most = schema[name].bounds
            if (grow or shrink) and not any(name in entry.free for entry in entries):
                value = rows[:, schema.index[name]]
                with np.errstate(invalid="ignore"):
                    least = np.maximum(value - widest(name, shrink), least)
                    most = np.minimum(value + widest(name, grow), most)
            whole = schema[name].is_whole
            low[:, column], high[:, column] = (np.ceil(least), np.floor(most)) if whole else (least, most)
        movable = np.array([schema.index[name] for name in names], int)
        # A missing value cannot grow, and one out of bounds may have no valid value within reach.
        stuck = ~(low <= high)
        low[stuck] = high[stuck] = rows[:, movable][stuck]
        return cls(schema, rows, movable, low, high)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray) -> "PerturbationSet":
        rows, low, high = (take_rows(cells, indices) for cells in (self.rows, self.low, self.high))
        return replace(self, rows=rows, low=low, high=high)

    @cached_property
    def column(self) -> dict[str, int]:
        """For each movable feature, its column in `low` and `high`."""
        return {self.schema.names[index]: column for column, index in enumerate(self.movable)}

    @property
    def frozen(self) -> tuple[str, ...]:
        return tuple(name for name in self.schema.names if name not in self.column)

    @cached_property
    def chosen(self) -> np.ndarray:
        """The columns of `low` and `high` that a search sets: the rest follow by arithmetic."""
        return np.array([c for name, c in self.column.items() if name not in self.schema.derived], int)

    @cached_property
    def relations(self) -> list[Relation]:
        """Those that a change can touch."""
        return [rule for rule in self.schema.relations if {rule.feature, *rule.inputs} & self.column.keys()]

    def settle(self, proposals: np.ndarray) -> np.ndarray:
        """Whole rows from values for the `chosen` features: projected, rounded and repaired.

        Where repair pushes a feature past its limit, the proposal that caused it is dropped. That can fail
        too, so `allows` has the last word.
        """
        rows, at_fault = self._repair(self._project(proposals))
        if len(again := np.flatnonzero(at_fault.any(axis=1))):
            room = self.take(again)
            milder = np.where(at_fault[again], room.rows, room._project(proposals[again]))
            rows[again], _ = room._repair(np.asfortranarray(milder))
        return rows

    def _project(self, proposals: np.ndarray) -> np.ndarray:
        rows = self.rows.copy(order="F")
        for column, proposed in zip(self.chosen, proposals.T, strict=True):
            index = self.movable[column]
            value = np.rint(proposed) if self.schema.features[index].is_whole else proposed
            value = np.minimum(np.maximum(value, self.low[:, column]), self.high[:, column]) + 0.0
            np.copyto(rows[:, index], value, where=np.isfinite(value) & (proposed != rows[:, index]))
        return rows

    def _repair(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply, in place, the relations that a change touches. Also gives the cells at fault."""
        schema, changed, at_fault = self.schema, differs(rows, self.rows), np.zeros_like(rows, bool)
        chosen = set(self.movable[self.chosen].tolist())
        for rule in (rule for rule in self.relations if rule.feature in self.column):
            index, inputs = schema.index[rule.feature], [schema.index[name] for name in rule.inputs]
            value, before = rows[:, index], rows[:, index].copy()
            enforce(schema, rule, rows)
            np.copyto(value, before, where=~changed[:, [index, *inputs]].any(axis=1))
            changed[:, index] = differs(value, self.rows[:, index])
            if causes := chosen.intersection(inputs):
                column = self.column[rule.feature]
                outside = (value < self.low[:, column]) | (value > self.high[:, column])
                # Schemas list totals before the statistics that follow them, and those give way.
                at_fault[:, max(causes)] |= outside & changed[:, index] & (value != before)
        return rows, at_fault

    def allows(self, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether it is an allowed change of the room's row in the same place."""
        schema, changed = self.schema, differs(rows, self.rows)
        allowed = np.ones(len(rows), bool)
        allowed &= ~np.delete(changed, self.movable, axis=1).any(axis=1)
        for name, column in self.column.items():
            value = rows[:, schema.index[name]]
            fits = (value >= self.low[:, column]) & (value <= self.high[:, column])
            if schema[name].is_whole:
                fits &= value == np.rint(value)
            if name in schema.derived:
                fits |= np.isnan(value)
            allowed &= fits | ~changed[:, schema.index[name]]
        for rule in self.relations:
            if rule.feature in self.column:
                touched = changed[:, [schema.index[name] for name in (rule.feature, *rule.inputs)]].any(
                    axis=1
                )
                allowed &= ~(touched & contradicts(schema, rule, rows))
            else:
                # Nothing can mend a frozen cell that came broken.
                allowed &= ~breaks(schema, rule, rows) | breaks(schema, rule, self.rows)
        return allowed


def contradicts(schema: Schema, rule: Relation, rows: np.ndarray) -> np.ndarray:
    """As `breaks`, but a derived value must also be missing exactly when its formula has no value."""
    broken = breaks(schema, rule, rows)
    if rule.op == "=":
        broken |= np.isnan(rows[:, schema.index[rule.feature]]) != np.isnan(right_side(schema, rule, rows))
    return broken
