"""The default synthesizer: each free feature is drawn in turn, given all that came before it."""

from dataclasses import dataclass

import numpy as np

from nidsmith.schema.relation import Relation
from nidsmith.schema.validity import enforce, limit_of
from nidsmith.synthesizers.base import Proposer, Synthesizer
from nidsmith.synthesizers.conditional import Conditional, draw, fit_conditional
from nidsmith.synthesizers.domain import Domain
from nidsmith.table.keys import row_keys

_REDRAWS = 3


@dataclass(frozen=True)
class TreeChain(Synthesizer):
    """Sequential regression trees (after Reiter 2005), run in step with the schema's relations.

    Ports and categories are borrowed together from one real row, so only real combinations occur. It never
    leaves the range of the real rows, and a class with few distinct rows yields some copies.
    """

    name = "trees"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        return _Chain(domain, rows, np.random.default_rng(seed)).propose


@dataclass(frozen=True)
class _Draw:
    """`limits` are the inequalities that bind the feature and read only what is already drawn."""

    place: int
    limits: tuple[Relation, ...]
    tree: Conditional


class _Chain:
    """Works on rows with two more columns, which hold the limits of the feature that is being drawn."""

    def __init__(self, domain: Domain, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.domain, self.schema, self.width = domain, domain.schema, rows.shape[1]
        constant = [place for place in domain.free if len(np.unique(rows[:, place])) == 1]
        self.borrowed = sorted({*domain.nominal, *constant})
        self.real = np.asfortranarray(np.hstack([rows, np.zeros((len(rows), 2))]))
        self.steps: list[_Draw | Relation] = []
        ready = {self.schema.names[place] for place in self.borrowed}
        for step in _order(domain, ready):
            if isinstance(step, Relation):
                self.steps.append(step)
                ready.add(step.feature)
            else:
                self.steps.append(self._fit_draw(step, ready, rng))
                ready.add(step)
        self.drawn = [place for place in domain.free if place not in constant]
        self.real_keys = np.unique(row_keys(rows[:, self.drawn]))

    def _fit_draw(self, name: str, ready: set[str], rng: np.random.Generator) -> _Draw:
        place, rules = self.schema.index[name], self.schema.relations
        limits = tuple(r for r in rules if r.feature == name and r.op != "=" and r.inputs <= ready)
        self._set_limits(place, limits, self.real)
        readable = [*sorted(self.schema.index[other] for other in ready), self.width, self.width + 1]
        distinct = {
            self.real[:, p].tobytes(): p for p in readable if (self.real[:, p] != self.real[0, p]).any()
        }
        return _Draw(place, limits, fit_conditional(self.real, place, list(distinct.values()), rng))

    def _set_limits(self, place: int, limits: tuple[Relation, ...], rows: np.ndarray) -> None:
        low, high = rows[:, -2], rows[:, -1]
        low[:], high[:] = self.schema.features[place].bounds
        for relation in limits:
            side, tighter = (high, np.fmin) if relation.op == "<=" else (low, np.fmax)
            tighter(side, limit_of(self.schema, relation, rows), out=side)

    def propose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A row that happens to equal a real one is drawn again, a few times at most."""
        rows = self._draw(count, rng)
        copies = np.flatnonzero(self._is_copy(rows))
        for _ in range(_REDRAWS):
            if len(copies):
                rows[copies] = again = self._draw(len(copies), rng)
                copies = copies[self._is_copy(again)]
        return rows

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.zeros((max(count, 2), self.width + 2), order="F")
        # Each real row lends as often as the others, so small samples repeat no port by chance.
        donors = rng.permutation(np.resize(rng.permutation(len(self.real)), len(rows)))
        for place in self.borrowed:
            rows[:, place] = self.real[:, place][donors]
        for step in self.steps:
            if isinstance(step, Relation):
                enforce(self.schema, step, rows)
            else:
                self._set_limits(step.place, step.limits, rows)
                draw(step.tree, rows, rng.random(len(rows)), rows[:, step.place])
                self.domain.confine(step.place, rows[:, step.place])
        return rows[:count, : self.width]

    def _is_copy(self, rows: np.ndarray) -> np.ndarray:
        keys = row_keys(rows[:, self.drawn])
        return self.real_keys.take(self.real_keys.searchsorted(keys), mode="clip") == keys


def _order(domain: Domain, ready: set[str]) -> list[str | Relation]:
    """Features to draw and relations to apply: first what no relation moves, fewest values first, then the
    relations in their order, each after the features that it needs."""
    schema = domain.schema
    by_variety = sorted(schema.names, key=lambda name: len(domain.values[schema.index[name]]))
    moved = {relation.feature for relation in schema.relations}
    steps: list[str | Relation] = [name for name in by_variety if name not in moved | ready]
    done = ready | (set(schema.names) - moved)
    for relation in schema.relations:
        needed = relation.inputs | (set() if relation.op == "=" else {relation.feature})
        steps += [*(name for name in by_variety if name in needed - done), relation]
        done |= needed | {relation.feature}
    return steps
