from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import toy_flows

from nidsmith.detectors.training import fit_model
from nidsmith.model.model import Head
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.trees.importing import Tree, assemble
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.interval_arithmetic import ON_RANGES, Range
from nidsmith.robustness.proof.proof import prove
from nidsmith.schema.feature import Feature
from nidsmith.schema.formula import ON_ARRAYS
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, ThreatModel

# From here up, float32 cannot tell neighbouring whole numbers apart.
COARSE = 2**24
SCHEMA = Schema(
    "toy",
    (
        Feature("bytes", "count", low=0),
        Feature("time", "count", low=0),
        Feature("large", "count", low=0),
        Feature("window", "code", low=0, high=2),
        Feature("peer"),
        Feature("rate", low=0),
        Feature("peak", "count", low=0, high=3),
    ),
    (Relation("rate", "=", "bytes / time", declared=True), Relation("peak", "<=", "bytes", declared=True)),
)
GROW = {"bytes": 2.0, "time": "100%", "large": 3.0}
THREAT = ThreatModel(allow=(Allowance(free=("window", "peak"), grow=GROW, shrink={"time": 1.0}),))
CUTS = [
    np.arange(6),
    np.arange(5),
    COARSE + np.arange(0, 8, 2),
    [0, 1],
    [0, np.inf],
    [0.5, 1, 2, 4, 1e30],
    [0, 1, 2],
]


@pytest.fixture(scope="module")
def blank():
    return fit_model(toy_flows(sizes={"benign": 40, "flood": 20}), TrainingSettings("tree"))


def random_trees(random, outputs):
    def tree():
        feature = random.integers(len(CUTS), size=15)
        left = np.where(np.arange(15) < 7, 2 * np.arange(15) + 1, -1)
        value = random.normal(size=(15, 1)) if outputs == 1 else random.dirichlet([1, 1], 15) / 4
        cuts = np.array([random.choice(CUTS[place]) for place in feature], float)
        return Tree(left, left + 1, feature, cuts, random.random(15) < 0.5, value)

    return assemble([tree() for _ in range(4)])


def random_rows(random):
    rows = np.column_stack([random.integers(4, size=(30, 6)), np.zeros(30)]).astype(float)
    rows[:, 2] += COARSE
    rows[:, 3] %= 3
    rows[:, :5][random.random((30, 5)) < 0.1] = np.nan
    with np.errstate(all="ignore"):
        rows[:, 5] = rows[:, 0] / rows[:, 1]
    return rows


def every_change(row):
    """Written out without PerturbationSet, so that the two check each other."""
    size, time, large, window, peer = row[:5]
    times = [time] if np.isnan(time) else np.arange(max(time - 1, 0), 2 * time + 1)
    grid = product(size + np.arange(3), times, large + np.arange(4), [window, 0, 1, 2], [peer], [0], range(4))
    rows = np.array(list(grid))
    with np.errstate(all="ignore"):
        rows[:, 5] = rows[:, 0] / rows[:, 1]
    return rows[~(rows[:, 6] > rows[:, 0])]


def test_brute_force_breaks_no_proof_and_splitting_proves_most_of_what_holds(blank):
    holding = coarse = fine = 0
    for seed in range(16):
        random = np.random.default_rng(seed)
        heads = tuple(Head("", "guard", random_trees(random, 1 + (seed + k) % 2), -0.3 * k) for k in range(2))
        model, rows = replace(blank, heads=heads[: 1 + seed % 3]), random_rows(random)
        holds = np.array([(model.margins(every_change(row)) > 0).all() for row in rows])
        boxes = Boxes.around(PerturbationSet.of(SCHEMA, THREAT, "flood", rows))
        at_once, by_splitting = prove(model, boxes), prove(model, boxes, 200)
        assert not (by_splitting & ~holds).any()
        assert not (at_once & ~by_splitting).any()
        holding, coarse, fine = holding + holds.sum(), coarse + at_once.sum(), fine + by_splitting.sum()
    assert 0 < coarse < fine <= holding < 16 * 30
    assert fine > 0.6 * holding


def test_a_stricter_threshold_voids_the_proof(blank):
    constant = assemble([Tree(*map(np.array, ([-1], [-1], [0], [0.0], [False], [[1.0]])))])
    model = replace(blank, heads=(Head("", "main", constant, 0.5),))
    boxes = Boxes.around(PerturbationSet.of(SCHEMA, THREAT, "flood", random_rows(np.random.default_rng(0))))
    assert prove(model, boxes).all()
    assert not prove(replace(model, heads=(Head("", "main", constant, 1.0),)), boxes).any()
    assert not prove(replace(model, class_margins=(0.6,)), boxes).any()


VALUES = st.lists(
    st.sampled_from([-np.inf, -3.5, -1, -0.0, 0, 1e-300, 1, 2.5, 1e300, np.inf]), min_size=1, max_size=4
)


@pytest.mark.parametrize("operation", sorted(ON_ARRAYS.keys() - {"number"}))
@given(st.lists(st.tuples(VALUES, st.booleans()), min_size=3, max_size=3))
def test_ranges_enclose_every_result(operation, drawn):
    operands = drawn[: {"floor": 1, "sqrt": 1, "where": 3}.get(operation, 2)]
    ranges = [
        Range(np.float64(min(values)), np.float64(max(values)), np.bool(nan)) for values, nan in operands
    ]
    points = np.array(list(product(*(values + [np.nan] * nan for values, nan in operands))), float)
    with np.errstate(all="ignore"):
        results, enclosure = ON_ARRAYS[operation](*points.T), ON_RANGES[operation](*ranges)
    assert np.where(
        np.isnan(results), enclosure.nan, (enclosure.low <= results) & (results <= enclosure.high)
    ).all()
