"""The default synthesizer: each free feature is drawn in turn, given all that came before it."""

from dataclasses import dataclass

import numpy as np

from nidsmith.schema.relation import Relation
from nidsmith.schema.validity import enforce
from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.conditional import Conditional, draw, fit_conditional
from nidsmith.table.keys import row_keys

_ROWS_PER_SPARE = 24
_SPARES_PER_COPY = 3


@dataclass(frozen=True)
class TreeChain(Synthesizer):
    """Sequential regression trees (after Reiter 2005), run in step with the schema's relations.

    Ports and categories are borrowed together from one real row, so only real combinations occur. It never
    leaves the range of the real rows, and a class with few distinct rows yields some copies.
    """

    name = "trees"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Proposer:
        return _Chain(domain, rows, np.random.default_rng(seed)).propose


class _Chain:
    """Works on columns by rows, and four more columns: 0, 1, and the limits of the feature being drawn."""

    def __init__(self, domain: Domain, rows: np.ndarray, rng: np.random.Generator) -> None:
        schema, self.domain, self.width = domain.schema, domain, rows.shape[1]
        constant = [index for index in domain.free if len(np.unique(rows[:, index])) == 1]
        self.borrowed = sorted({*domain.nominal, *constant})
        self.real = np.vstack([rows.T, np.zeros((4, len(rows)))]).copy(order="C")
        self.real[self.width + 1] = 1
        self.steps: list[Relation | tuple[int, list[Relation], Conditional]] = []
        ready = {schema.names[index] for index in self.borrowed}
        for step in _order(domain, ready):
            if isinstance(step, Relation):
                self.steps.append(step)
                ready.add(step.feature)
                continue
            index = schema.index[step]
            limits = [r for r in schema.relations if r.feature == step and r.op != "=" and r.inputs <= ready]
            self._fill_limits(self.real, index, limits)
            known = [*sorted(map(schema.index.__getitem__, ready)), self.width + 2, self.width + 3]
            tree = fit_conditional(self.real.T, index, self._informative(known), rng)
            self.steps.append((index, limits, tree))
            ready.add(step)
        self.compared = [index for index in domain.free if index not in constant]
        self.real_keys = np.unique(row_keys(rows[:, self.compared]))

    def _fill_limits(self, columns: np.ndarray, index: int, limits: list[Relation]) -> None:
        columns[-2], columns[-1] = self.domain.schema.features[index].bounds
        for relation in limits:
            enforce(self.domain.schema, relation, columns.T, -1 if relation.op == "<=" else -2)

    def _informative(self, indices: list[int]) -> list[int]:
        varying = (index for index in indices if (self.real[index] != self.real[index, 0]).any())
        return list({self.real[index].tobytes(): index for index in varying}.values())

    def propose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A row that happens to equal a real one gives way to a spare, as long as there are spares."""
        columns = self._draw(count + count // _ROWS_PER_SPARE + 8, rng)
        rows, is_copy = columns[:, :count], self._is_copy(columns)
        copies, spares = np.flatnonzero(is_copy[:count]), columns[:, count:][:, ~is_copy[count:]]
        if len(copies) > spares.shape[1]:
            more = self._draw(_SPARES_PER_COPY * len(copies), rng)
            spares = np.hstack([spares, more[:, ~self._is_copy(more)]])
        rows[:, copies[: spares.shape[1]]] = spares[:, : len(copies)]
        return rows.T

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        columns = np.empty((len(self.real), count))
        columns[self.width], columns[self.width + 1] = 0, 1
        # Each real row lends as often as the others, so small samples repeat no port by chance.
        donors = rng.permutation(np.resize(rng.permutation(self.real.shape[1]), count))
        for index in self.borrowed:
            self.real[index].take(donors, out=columns[index], mode="clip")
        for step in self.steps:
            if isinstance(step, Relation):
                enforce(self.domain.schema, step, columns.T)
                continue
            index, limits, tree = step
            self._fill_limits(columns, index, limits)
            draw(tree, columns, rng.random(count), columns[index])
            self.domain.confine(columns.T, index)
        return columns[: self.width]

    def _is_copy(self, columns: np.ndarray) -> np.ndarray:
        keys = row_keys(columns[self.compared].T)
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
