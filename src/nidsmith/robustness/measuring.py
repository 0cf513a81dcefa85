"""One detector against sampled attack rows: prove what can be proved, search the rest, and measure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nidsmith.model.model import Model
from nidsmith.robustness.findings import ClassFindings
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.proof import prove
from nidsmith.robustness.searches import guided
from nidsmith.robustness.searches.searching import open_searches, search_again, trim, trim_alike
from nidsmith.robustness.searches.state import Donors, SearchState
from nidsmith.robustness.target import Target
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel
from nidsmith.table.sampling import weighted_sample

_SMALLER_BUDGETS = (0.5, 0.25, 0.0)
_FEATURE_COUNTS = (0, 1, 2, 3, 5, 8, 13)
_QUERY_COUNTS = (1, 3, 10, 30, 100, 300, 1000)
_BOXES_PER_ROW = 48
# Of each class's evasive rows, this many show what evasion needs and how it fares with a smaller budget.
_STUDIED_ROWS = 100


@dataclass(frozen=True, eq=False)
class AttackSample:
    """Rows in the order of their `labels`, which index `classes`. Every detector under audit shares them.

    `sources` are their indices in the audited table, and `weights` how many rows each stands for.
    """

    schema: Schema
    threat_model: ThreatModel
    classes: tuple[str, ...]
    labels: np.ndarray
    rows: np.ndarray
    sources: np.ndarray
    weights: np.ndarray

    @cached_property
    def attacks(self) -> np.ndarray:
        return np.array(self.classes, object)[self.labels]

    @cached_property
    def allowed(self) -> PerturbationSet:
        return self.within(1.0, np.arange(len(self.rows)))

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes.around(self.allowed)

    def within(self, budget: float, indices: np.ndarray) -> PerturbationSet:
        rows = self.rows[indices]
        return PerturbationSet.of(self.schema, self.threat_model, self.attacks[indices], rows, budget)

    @cached_property
    def has_amounts(self) -> bool:
        """Whether a smaller budget allows less, as it does unless every amount is unlimited."""
        some = np.arange(0, len(self.rows), -(-len(self.rows) // 500))
        half, whole = self.within(0.5, some), self.within(1.0, some)
        return not np.array_equal([half.low, half.high], [whole.low, whole.high], equal_nan=True)


def measure(
    sample: AttackSample, target: Target, provable: Model | None, donors: Donors, random: np.random.Generator
) -> tuple[dict[str, ClassFindings], np.ndarray, np.ndarray]:
    """Findings by class, the evasive rows, and their sources. `provable` is the target as trees, if any."""
    allowed, labels, weights = sample.allowed, sample.labels, sample.weights
    clean, proved = target.alerts(allowed.rows, sample.sources), np.zeros(len(allowed), bool)

    def try_to_prove(indices: np.ndarray, max_boxes: int) -> None:
        if provable is not None:
            proved[indices] = prove(provable, sample.boxes.take(indices), max_boxes)

    try_to_prove(np.flatnonzero(clean), 1)
    searched = np.flatnonzero(clean & ~proved)
    state = SearchState(target, allowed.take(searched), sample.sources[searched], donors, labels[searched])
    evaded_by = open_searches(state, random)
    try_to_prove(searched[~state.evaded], _BOXES_PER_ROW)
    state.closed |= proved[searched]
    guided.search(state, random)
    evaded_by["guided"], fallen = state.evaded, np.flatnonzero(state.evaded)

    kept, stands_for = weighted_sample(
        state.groups[fallen], _STUDIED_ROWS, random.random(len(fallen)), weights[searched[fallen]]
    )
    studied, others = fallen[kept], np.delete(fallen, kept)
    falls_within = _falls_within(sample, state, searched, studied, random) if sample.has_amounts else {}
    needed = trim(state, studied)
    uses = np.array([stands_for[own] @ needed[own] for own in state.groups[studied] == _each(sample.classes)])
    trim_alike(state, others, uses[state.groups[others]] > 0)
    worst = allowed.rows.copy(order="F")
    worst[searched] = state.best
    names = [target.names(rows, sample.sources) for rows in (allowed.rows, worst)]

    def findings(label: int) -> ClassFindings:
        own, total = labels == label, weights[labels == label].sum()

        def share(mask: np.ndarray) -> float:
            return float(weights[own & mask].sum() / total)

        def detected_without(evaded: np.ndarray) -> float:
            return share(clean & ~np.isin(np.arange(len(clean)), searched[evaded]))

        def estimated_without(evaded: np.ndarray) -> float:
            staying = stands_for[~evaded & (state.groups[studied] == label)].sum()
            return survived + float(staying / total)

        survived, lost = detected_without(state.evaded), stands_for[state.groups[studied] == label].sum()
        named = [None if given is None else share(given == sample.classes[label]) for given in names]
        return ClassFindings(
            rows=int(own.sum()),
            clean=share(clean),
            survived=survived,
            proved=None if provable is None else share(proved),
            called_normal=1 - survived,
            evasion_increase_rate=1 - survived / share(clean) if share(clean) else 0.0,
            role=sample.threat_model.role_of(sample.classes[label])
            if sample.threat_model.has_roles
            else None,
            available_rows=round(total),
            named_clean=named[0],
            named_evaded=named[1],
            queries=int(state.queries[state.groups == label].sum()),
            by_search={name: detected_without(evaded) for name, evaded in evaded_by.items()},
            by_budget={budget: estimated_without(evaded) for budget, evaded in falls_within.items()},
            by_features_set={k: estimated_without(needed.sum(axis=1) <= k) for k in _FEATURE_COUNTS},
            by_queries={k: detected_without(state.evaded & (state.queries <= k)) for k in _QUERY_COUNTS},
            leans_on={
                sample.schema.names[state.features[column]]: float(uses[label, column] / lost)
                for column in np.argsort(-uses[label], kind="stable")
                if uses[label, column]
            },
            frozen=allowed.take(np.flatnonzero(own)).frozen,
        )

    per_class = {name: findings(label) for label, name in enumerate(sample.classes)}
    return per_class, state.best[fallen], state.sources[fallen]


def _each(classes: tuple[str, ...]) -> np.ndarray:
    return np.arange(len(classes))[:, None]


def _falls_within(
    sample: AttackSample,
    state: SearchState,
    searched: np.ndarray,
    studied: np.ndarray,
    random: np.random.Generator,
) -> dict[float, np.ndarray]:
    """For each budget, a mask of the `studied` rows that fall within it."""
    falls, fallen = {1.0: np.ones(len(studied), bool)}, studied
    left = np.arange(len(studied))
    for budget in _SMALLER_BUDGETS:
        if len(left):
            state = search_again(state, fallen, sample.within(budget, searched[studied[left]]), random)
            fallen, left = np.flatnonzero(state.evaded), left[state.evaded]
        falls[budget] = np.isin(np.arange(len(studied)), left)
    return dict(sorted(falls.items()))
