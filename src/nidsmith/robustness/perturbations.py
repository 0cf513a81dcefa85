"""The one definition of what a threat model allows for given rows, and the projection onto it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nidsmith.schema.formula import Tree, evaluate, parse_formula
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, Amount, ThreatModel, amount_formula
from nidsmith.schema.validity import breaks, enforce, right_side


def differs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left != right) & ((left == left) | (right == right))


def take_rows(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`rows[indices]` in column-major order, which relations and trees read fastest."""
    return rows.T.take(indices, axis=1).T


@dataclass(frozen=True, eq=False)
class PerturbationSet:
    """Attack rows, with how far each cell may move.

    A changed row is allowed if each changed cell lies from `low` to `high` and is a valid value, and each
    relation or one-hot group that a change touches holds. `low` and `high` have a column for each feature in
    `movable`, which some row may move. `schema` has only the relations that bind an attacker.
    """

    schema: Schema
    rows: np.ndarray
    movable: np.ndarray
    low: np.ndarray
    high: np.ndarray
    one_hot: tuple[list[int], ...] = ()

    @classmethod
    def of(
        cls,
        schema: Schema,
        threat_model: ThreatModel,
        attacks: str | np.ndarray,
        rows: np.ndarray,
        budget: float = 1.0,
    ) -> PerturbationSet:
        """`attacks` is the class of all rows or of each. `budget` scales amounts, but no free feature."""
        rows = np.asfortranarray(rows, np.float64)
        low, high, moving = rows.copy(order="F"), rows.copy(order="F"), set[str]()
        for entries, indices in _by_allowances(
            schema, threat_model, np.broadcast_to(attacks, len(rows)), rows
        ):
            reach = _Reach(schema, entries, take_rows(rows, indices), budget)
            for name in (names := threat_model.moved_by(entries, schema)):
                low[indices, schema.index[name]], high[indices, schema.index[name]] = reach.limits(name)
            moving |= names
        movable = np.array(sorted(map(schema.index.__getitem__, moving)), int)
        # A missing value may be unable to grow, and one out of bounds may have no valid value within reach.
        stuck = ~(low <= high)
        low[stuck] = high[stuck] = rows[stuck]
        groups = tuple(
            [schema.index[n] for n in group] for group in threat_model.one_hot if moving & {*group}
        )
        return cls(threat_model.binding(schema), rows, movable, low[:, movable], high[:, movable], groups)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray) -> PerturbationSet:
        rows, low, high = (take_rows(cells, indices) for cells in (self.rows, self.low, self.high))
        return replace(self, rows=rows, low=low, high=high)

    @cached_property
    def column(self) -> dict[str, int]:
        """For each movable feature, its column in `low` and `high`."""
        return {self.schema.names[index]: column for column, index in enumerate(self.movable)}

    @property
    def frozen(self) -> tuple[str, ...]:
        """The features that none of these rows can move."""
        moves = (self.low < self.high).any(axis=0)
        return tuple(np.delete(np.array(self.schema.names, object), self.movable[moves]))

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
        rows = self._project(proposals)
        projected, at_fault = rows.copy(order="F"), self._repair(rows)
        if len(again := np.flatnonzero(at_fault.any(axis=1))):
            part, milder = self.take(again), take_rows(projected, again)
            np.copyto(milder, part.rows, where=at_fault[again])
            part._repair(milder)
            rows[again] = milder
        return rows

    def _project(self, proposals: np.ndarray) -> np.ndarray:
        rows = self.rows.copy(order="F")
        for column, proposed in zip(self.chosen, np.asfortranarray(proposals).T, strict=True):
            index = self.movable[column]
            value = np.rint(proposed) if self.schema.features[index].is_whole else proposed
            value = np.minimum(np.maximum(value, self.low[:, column]), self.high[:, column]) + 0.0
            np.copyto(rows[:, index], value, where=np.isfinite(value) & (proposed != rows[:, index]))
        for group in self.one_hot:
            flags, before = rows[:, group], self.rows[:, group]
            # A flag that was raised wins. If the old one was only lowered, the next takes its place.
            claims = 2.0 * (flags > before) + (flags == 1) + 0.5 * np.roll(before == 1, 1, axis=1)
            touched = np.flatnonzero(differs(flags, before).any(axis=1))
            rows[touched[:, None], group] = np.arange(len(group)) == claims[touched].argmax(axis=1)[:, None]
        return rows

    def _repair(self, rows: np.ndarray) -> np.ndarray:
        """Apply, in place, the relations that a change touches. Gives the cells at fault."""
        schema, changed, at_fault = self.schema, differs(rows, self.rows), np.zeros_like(rows, bool)
        chosen = set(self.movable[self.chosen].tolist())
        for rule in (rule for rule in self.relations if rule.feature in self.column):
            index, inputs = schema.index[rule.feature], [schema.index[name] for name in rule.inputs]
            if not (touched := _any_of(changed, [index, *inputs])).any():
                continue
            value, before = rows[:, index], rows[:, index].copy()
            enforce(schema, rule, rows)
            np.copyto(value, before, where=~touched)
            changed[:, index] = differs(value, self.rows[:, index])
            if causes := chosen.intersection(inputs):
                column = self.column[rule.feature]
                outside = (value < self.low[:, column]) | (value > self.high[:, column])
                # Schemas list totals before the statistics that follow them, and those give way.
                at_fault[:, max(causes)] |= outside & changed[:, index] & (value != before)
        return at_fault

    def allows(self, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether it is an allowed change of this set's row at the same index."""
        schema, changed, values = self.schema, differs(rows, self.rows), rows[:, self.movable]
        features = [schema.features[index] for index in self.movable]
        fits = (values >= self.low) & (values <= self.high)
        fits &= (values == np.rint(values)) | np.array([not f.is_whole for f in features], bool)
        fits |= np.isnan(values) & np.array([f.name in schema.derived for f in features], bool)
        allowed = (fits | ~changed[:, self.movable]).all(axis=1)
        allowed &= ~np.delete(changed, self.movable, axis=1).any(axis=1)
        for group in self.one_hot:
            allowed &= (rows[:, group].sum(axis=1) == 1) | ~_any_of(changed, group)
        for rule in self.relations:
            touched = _any_of(changed, [schema.index[name] for name in (rule.feature, *rule.inputs)])
            if not touched.any():
                continue
            if rule.feature in self.column:
                allowed &= ~(touched & contradicts(schema, rule, rows))
            else:
                # Nothing can mend a frozen cell that came broken.
                allowed &= ~breaks(schema, rule, rows) | breaks(schema, rule, self.rows)
        return allowed


def _any_of(cells: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    return np.logical_or.reduce(cells.T[columns])


def contradicts(schema: Schema, rule: Relation, rows: np.ndarray) -> np.ndarray:
    """As `breaks`, but a derived value must also be missing exactly when its formula has no value."""
    broken = breaks(schema, rule, rows)
    if rule.op == "=":
        broken |= np.isnan(rows[:, schema.index[rule.feature]]) != np.isnan(right_side(schema, rule, rows))
    return broken


@dataclass(frozen=True, eq=False)
class _Reach:
    """How far these allowances let these rows go."""

    schema: Schema
    entries: Sequence[Allowance]
    rows: np.ndarray
    budget: float = 1.0

    def cells(self, name: str) -> np.ndarray:
        values = self.rows[:, self.schema.index[name]]
        return (
            np.where(np.isnan(values), 0.0, values) if any(name in e.unset for e in self.entries) else values
        )

    def value_of(self, formula: Tree) -> np.ndarray:
        return np.broadcast_to(evaluate(formula, self.cells), len(self.rows))

    def limits(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        least, most = self.schema[name].bounds
        own = [entry for entry in self.entries if name in entry.moves]
        if own and not any(name in entry.free for entry in own):
            with np.errstate(invalid="ignore"):
                least = np.maximum(self.cells(name) - self._widest(name, [e.shrink for e in own]), least)
                most = np.minimum(self.cells(name) + self._widest(name, [e.grow for e in own]), most)
        if self.schema[name].is_whole:
            return np.ceil(least), np.floor(most)
        return np.asarray(least), np.asarray(most)

    def _widest(self, name: str, tables: list[dict[str, Amount]]) -> np.ndarray:
        most = np.zeros(len(self.rows))
        for amounts in tables:
            if self.budget and name in amounts:
                most = np.fmax(most, self.value_of(amount_formula(name, amounts[name])) * self.budget)
        return most


def _by_allowances(
    schema: Schema, threat_model: ThreatModel, attacks: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[list[Allowance], np.ndarray]]:
    """Each set of allowances, with the indices of the rows that have just those."""
    for attack in dict.fromkeys(attacks.tolist()):
        indices, entries = np.flatnonzero(attacks == attack), threat_model.allowances_of(attack)
        reach = _Reach(schema, entries, take_rows(rows, indices))
        fitting = np.array([reach.value_of(parse_formula(entry.fits or "1")) != 0 for entry in entries], bool)
        if fitting.all():
            yield list(entries), indices
            continue
        patterns, pattern_of = np.unique(fitting.T, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            yield [entries[k] for k in np.flatnonzero(pattern)], indices[pattern_of == number]
