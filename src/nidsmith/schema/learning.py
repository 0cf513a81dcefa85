"""Relations learnt from the rows of a table whose meter has none on record."""

from dataclasses import replace
from graphlib import TopologicalSorter
from keyword import iskeyword

import numpy as np

from nidsmith.schema.formula import MAX_LENGTH
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import breaks

MIN_ROWS = 100
MAX_BROKEN_SHARE = 0.001
# The search is cubic in the columns, so only the first this many take part.
MAX_COLUMNS = 120
_SCREENING_ROWS = 1000
_PROBE_ROWS = 8
_PROBE_TOLERANCE = 0.01
_MAX_CANDIDATES = 40
# An order counts only if independent columns would often break it, and real rows come close to doing so.
_MIN_EVIDENCE_SHARE = 0.05
_MIN_EVIDENCE_ROWS = 10
_MAX_LIMITS = 3


def learn_relations(schema: Schema, rows: np.ndarray) -> Schema:
    """The schema with the copies, sums, extremes, squares, ratios and orders that hold on 99.9% of `rows`.

    `rows` must be in random order. A relation that holds by accident cannot be told from a law.
    """
    numeric = [
        index
        for index, feature in enumerate(schema.features)
        if not feature.is_nominal
        and len(np.unique(rows[:, index])) > 1
        and len(feature.name) < MAX_LENGTH // 8
    ][:MAX_COLUMNS]
    if len(rows) < MIN_ROWS or len(numeric) < 2:
        return schema
    with np.errstate(all="ignore"):
        learner = _Learner(schema, rows, numeric)
        # From the right, so that of two columns that determine each other the later one is derived.
        for index in sorted(numeric, key=lambda index: (schema.features[index].is_whole, -index)):
            learner.find_equality(index)
        return replace(schema, relations=learner.program())


class _Learner:
    def __init__(self, schema: Schema, rows: np.ndarray, numeric: list[int]) -> None:
        self.schema, self.rows, self.numeric = schema, rows, numeric
        self.screen = rows[:_SCREENING_ROWS]
        self.equalities: dict[int, Relation] = {}
        self.inputs: dict[int, set[int]] = {}

    def holds(self, relation: Relation) -> bool:
        return (
            breaks(self.schema, relation, self.screen).mean() <= 5 * MAX_BROKEN_SHARE
            and breaks(self.schema, relation, self.rows).mean() <= MAX_BROKEN_SHARE
        )

    def name(self, index: int) -> str:
        name = self.schema.names[index]
        return name if name.isidentifier() and name.isascii() and not iskeyword(name) else repr(name)

    def reads(self, index: int, source: int) -> bool:
        return index == source or any(self.reads(other, source) for other in self.inputs.get(index, ()))

    def find_equality(self, index: int) -> None:
        """Formulas are sought on a few rows, all at once, and the simplest that holds on all rows is kept."""
        values = self.rows[:, index]
        _, first = np.unique(values, return_index=True)
        first = first[np.isfinite(values[first]) & (values[first] > 0)]
        others = [other for other in self.numeric if not self.reads(other, index)]
        if not len(first) or not others:
            return
        # Large values have the most digits.
        probes = first[np.linspace(len(first) // 3, len(first) - 1, _PROBE_ROWS).astype(int)]
        for formula in self.candidates(index, others, self.rows[probes].T, len(first) >= _PROBE_ROWS):
            relation = Relation(self.schema.names[index], "=", formula)
            if self.holds(relation):
                self.equalities[index] = relation
                self.inputs[index] = {self.schema.index[name] for name in relation.inputs}
                return

    def candidates(self, index: int, others: list[int], probes: np.ndarray, varied: bool) -> list[str]:
        target, columns, names = probes[index], probes[others], [self.name(other) for other in others]
        left, right = np.triu_indices(len(others), 1)

        def matching(values: np.ndarray) -> np.ndarray:
            return np.flatnonzero(np.isclose(values, target, _PROBE_TOLERANCE).all(axis=1))[:_MAX_CANDIDATES]

        found = [names[k] for k in matching(columns)]
        if not varied:
            return found
        found += [f"{names[k]} * {names[k]}" for k in matching(columns**2)]
        for form, combine in (("{} + {}", np.add), ("max({}, {})", np.maximum), ("min({}, {})", np.minimum)):
            pairs = matching(combine(columns[left], columns[right]))
            found += [form.format(names[left[k]], names[right[k]]) for k in pairs]
        return found if self.schema.features[index].is_whole else found + self.ratios(target, others, columns)

    def ratios(self, target: np.ndarray, others: list[int], columns: np.ndarray) -> list[str]:
        """`target = k * a / b`, where a term is 1, a column, a count less one or a sum of two counts.

        In logarithms less their mean, that is a search for two terms whose difference is the target.
        """
        from scipy.spatial import KDTree

        names = [self.name(other) for other in others]
        counts = np.flatnonzero([self.schema.features[other].is_whole for other in others])
        counts = counts[columns[counts].any(axis=1)]
        left, right = (counts[side] for side in np.triu_indices(len(counts), 1))
        texts = ["1", *names, *(f"({names[k]} - 1)" for k in counts)]
        texts += [f"({names[a]} + {names[b]})" for a, b in zip(left, right, strict=True)]
        terms = np.vstack(
            [np.ones(len(target)), columns, columns[counts] - 1, columns[left] + columns[right]]
        )
        usable = np.flatnonzero(np.isfinite(np.log(terms)).all(axis=1))
        logs, wanted = np.log(terms[usable]), np.log(target)
        centred = logs - logs.mean(axis=1, keepdims=True)
        apart, tops = KDTree(centred).query(
            centred + wanted - wanted.mean(), k=8, p=np.inf, distance_upper_bound=_PROBE_TOLERANCE
        )
        pairs = [(tops[bottom, k], bottom, apart[bottom, k]) for bottom, k in np.argwhere(np.isfinite(apart))]
        formulas: list[str] = []
        for top, bottom, _ in sorted(pairs, key=lambda p: (max(p[2], 1e-4), p[0] + p[1]))[:_MAX_CANDIDATES]:
            factor = float(f"{np.exp(np.median(wanted - logs[top] + logs[bottom])):.3g}")
            above, below = texts[usable[top]], texts[usable[bottom]]
            above = above if factor == 1 else f"{factor:g} * {above}"
            if np.isfinite(factor):
                formulas += (
                    [f"where({below} > 0, {above} / {below}, 0)", f"{above} / {below}"] if bottom else [above]
                )
        return formulas

    def program(self) -> tuple[Relation, ...]:
        """What equalities read comes first. Any other feature is then limited by those before it."""
        order = list(dict.fromkeys([*TopologicalSorter(self.inputs).static_order(), *self.numeric]))
        at_most = self.orders(order)
        relations = []
        for k, index in enumerate(order):
            if index in self.equalities:
                relations.append(self.equalities[index])
                continue
            upper = [self.name(order[j]) for j in _tightest(at_most, k)]
            lower = [self.name(order[j]) for j in _tightest(at_most.T, k)]
            relations += [Relation(self.schema.names[index], "<=", limit) for limit in upper]
            for limit in lower:
                # The upper limits win, so that repair can always meet both.
                for cap in upper:
                    limit = f"min({limit}, {cap})"
                relations.append(Relation(self.schema.names[index], ">=", limit))
        return tuple(rule for rule in relations if rule.op == "=" or self.holds(rule))

    def orders(self, order: list[int]) -> np.ndarray:
        """Whether each feature is at most each other, and not by scale alone."""
        rows = self.rows[: 5 * _SCREENING_ROWS, order]
        unrelated = np.roll(rows, 1, axis=0)
        at_most = []
        for column in rows.T[:, :, None]:
            broken = (column > rows).mean(axis=0)
            # Zeros are left out: any two features that vanish together would seem to be in order.
            both = (column != 0) & (unrelated != 0)
            by_chance = ((column > unrelated) & both).sum(axis=0)
            close = ((column != 0) & (rows - column <= np.abs(column))).sum(axis=0)
            least = np.maximum(_MIN_EVIDENCE_SHARE * both.sum(axis=0), _MIN_EVIDENCE_ROWS)
            at_most.append((broken <= MAX_BROKEN_SHARE) & (by_chance >= least) & (close >= least / 2))
        return np.array(at_most) & ~np.eye(len(order), dtype=bool)


def _tightest(at_most: np.ndarray, k: int) -> list[int]:
    """The earlier features above feature `k` that are above no other such."""
    kept: list[int] = []
    for j in sorted(np.flatnonzero(at_most[k, :k]), key=lambda j: -at_most[j].sum()):
        if not at_most[kept, j].any():
            kept.append(int(j))
    return kept[:_MAX_LIMITS]
