"""The default synthesizer: each free feature is drawn in turn, given all that came before it."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import enforce
from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.checks import checked
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.generators.conditional import draw, fit_conditional, read_conditional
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
    keeps = "every real value, in trees from which most real rows can be rebuilt"

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        rng = np.random.default_rng(seed)
        constant = [index for index in domain.free if len(np.unique(rows[:, index])) == 1]
        borrowed = np.array(sorted({*domain.nominal, *constant}), np.int64)
        compared = np.array([index for index in domain.free if index not in constant], np.int64)
        arrays = {"borrowed": borrowed, "donors": rows.T[borrowed], "compared": compared}
        arrays["real_keys"] = np.unique(row_keys(rows[:, compared]))
        real = _workspace(domain, len(rows))
        real[:-4] = rows.T
        for step in _steps(domain, borrowed):
            if isinstance(step, _Drawn):
                step.fill_limits(domain.schema, real)
                varying = (
                    i for i in (*step.known, len(real) - 2, len(real) - 1) if (real[i] != real[i, 0]).any()
                )
                known = list({real[index].tobytes(): index for index in varying}.values())
                tree = fit_conditional(real.T, step.column, known, rng)
                arrays |= {f"tree{step.column}.{name}": array for name, array in tree._asdict().items()}
        return arrays

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        return _Chain(domain, arrays).propose


def _workspace(domain: Domain, count: int) -> np.ndarray:
    """Columns by rows, and four more columns: 0, 1, and the limits of the feature being drawn."""
    columns = np.zeros((len(domain.values) + 4, count))
    columns[-3] = 1
    return columns


class _Drawn(NamedTuple):
    """A feature to draw, the columns that are ready by then, and the inequalities that they settle."""

    column: int
    known: list[int]
    limits: list[Relation]

    def fill_limits(self, schema: Schema, columns: np.ndarray) -> None:
        columns[-2], columns[-1] = schema.features[self.column].bounds
        for relation in self.limits:
            enforce(schema, relation, columns.T, -1 if relation.op == "<=" else -2)


class _Chain:
    def __init__(self, domain: Domain, arrays: Arrays) -> None:
        self.domain, width = domain, len(domain.values)
        self.borrowed = checked(arrays, "borrowed", np.int64, None, below=width)
        self.donors = checked(arrays, "donors", np.float64, len(self.borrowed), None)
        self.compared = checked(arrays, "compared", np.int64, None, below=width)
        self.real_keys = checked(arrays, "real_keys", np.uint64, None)
        require(self.donors.size and len(self.real_keys), "it has no rows")
        self.steps = list(_steps(domain, self.borrowed))
        drawn = (step.column for step in self.steps if isinstance(step, _Drawn))
        self.trees = {column: read_conditional(arrays, f"tree{column}", width + 4) for column in drawn}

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
        columns, schema = _workspace(self.domain, count), self.domain.schema
        # Each real row lends as often as the others, so small samples repeat no port by chance.
        donors = rng.permutation(np.resize(rng.permutation(self.donors.shape[1]), count))
        columns[self.borrowed] = self.donors[:, donors]
        for step in self.steps:
            if isinstance(step, Relation):
                enforce(schema, step, columns.T)
                continue
            step.fill_limits(schema, columns)
            draw(self.trees[step.column], columns, rng.random(count), columns[step.column])
            self.domain.confine(columns.T, step.column)
        return columns[:-4]

    def _is_copy(self, columns: np.ndarray) -> np.ndarray:
        keys = row_keys(columns[self.compared].T)
        return self.real_keys.take(self.real_keys.searchsorted(keys), mode="clip") == keys


def _steps(domain: Domain, borrowed: np.ndarray) -> Iterator[_Drawn | Relation]:
    """Features to draw and relations to apply: first what no relation moves, fewest values first, then the
    relations in their order, each after the features that it needs."""
    schema = domain.schema
    by_variety = sorted(schema.names, key=lambda name: len(domain.values[schema.index[name]]))
    ready = {schema.names[index] for index in borrowed}

    def drawing(needed: Set[str]) -> Iterator[_Drawn]:
        for name in by_variety:
            if name in needed and name not in ready:
                limits = [
                    r for r in schema.relations if r.feature == name and r.op != "=" and r.inputs <= ready
                ]
                yield _Drawn(schema.index[name], sorted(map(schema.index.__getitem__, ready)), limits)
                ready.add(name)

    yield from drawing(set(schema.names) - {relation.feature for relation in schema.relations})
    for relation in schema.relations:
        yield from drawing(relation.inputs | (set() if relation.op == "=" else {relation.feature}))
        yield relation
        ready.add(relation.feature)
