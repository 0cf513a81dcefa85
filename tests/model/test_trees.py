import re
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from numba import njit
from sklearn.ensemble import RandomForestClassifier
from tables import toy_flows, toy_table

import nidsmith
from nidsmith.model.trees.importing import from_lightgbm, from_scikit_learn
from nidsmith.model.trees.kernels import _sweep_tree
from nidsmith.model.trees.sweep import plan_sweep


def training_rows():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(4000, 5)) * [1, 1e-3, 1e8, 1, 1]).astype(np.float32)
    labels = (rows[:, 0] > 0) * 1 + (rows[:, 2] * rows[:, 1] > 0) + (random.random(4000) < 0.1)
    rows[random.random(4000) < 0.2 * (labels + 1), 3] = np.nan
    rows[:, 4] = np.round(rows[:, 4] + labels)
    return rows, labels


def edge_rows(trees, special):
    """Rows made of thresholds, their float32 neighbours and the special values."""
    random = np.random.default_rng(1)
    columns = []
    for feature in range(5):
        cuts = trees.threshold[(trees.feature == feature) & (np.abs(trees.threshold) < 1e38)]
        near = [np.nextafter(cuts, np.float32(side)) for side in (np.inf, -np.inf)]
        columns.append(random.choice(np.concatenate([cuts, *near, np.resize(special, len(cuts))]), 9001))
    return np.column_stack(columns).astype(np.float32)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "binary"},
        {"objective": "binary", "num_leaves": 200, "min_data_in_leaf": 2},
        {"objective": "regression", "num_leaves": 120, "max_bin": 4000, "min_data_in_leaf": 1},
        {"objective": "multiclass", "num_class": 4},
        {"objective": "binary", "min_data_in_leaf": 3000},
    ],
)
def test_scores_exactly_as_lightgbm_does(parameters):
    rows, labels = training_rows()
    targets = labels if "num_class" in parameters else labels > 1
    settings = {**parameters, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, targets), 8)
    trees = from_lightgbm(booster)
    trees.check(5)
    edges = rows if trees.is_leaf.all() else edge_rows(trees, [np.nan, np.inf, -np.inf, 0.0, -0.0, 3e38])
    assert np.array_equal(
        trees.predict(edges).squeeze(), booster.predict(edges, raw_score=True, num_threads=1)
    )


@pytest.mark.parametrize("order", "CF")
def test_neither_the_number_of_rows_nor_their_layout_matters(order):
    rows, labels = training_rows()
    forest = RandomForestClassifier(2, random_state=0).fit(rows[:1500], labels[:1500])
    trees = from_scikit_learn(forest, forest.classes_, 4)
    for count in (0, 1, 7, 65, 513):
        assert np.array_equal(trees.predict(np.array(rows[:count], order=order)), trees.predict(rows)[:count])


def test_only_rows_that_cannot_reach_the_threshold_leave_early():
    rows, labels = training_rows()
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    trees = from_lightgbm(lightgbm.train(settings, lightgbm.Dataset(rows, labels > 1), 60))
    whole = trees.predict(rows)
    for threshold in np.quantile(whole, [0.8, 0.99, 1], method="lower"):
        quick = trees.predict(rows, above=threshold)
        has_left = quick == -np.inf
        assert has_left.mean() > 0.5 and (whole[has_left] < threshold).all()
        assert np.array_equal(quick[~has_left], whole[~has_left])


def test_scores_as_scikit_learn_does():
    rows, labels = training_rows()
    forest = RandomForestClassifier(8, random_state=0).fit(rows, labels)
    trees = from_scikit_learn(forest, forest.classes_, 4)
    edges = edge_rows(trees, [np.nan, 0.0, -0.0, 1e30])
    assert trees.predict(edges) == pytest.approx(forest.predict_proba(edges), abs=1e-12)


def test_contributions_add_up_to_the_score():
    rows, labels = training_rows()
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    trees = from_lightgbm(lightgbm.train(settings, lightgbm.Dataset(rows, labels > 1), 5))
    start = trees.value[trees.bounds[:-1]].sum()
    assert start + trees.contributions(rows).sum(axis=1) == pytest.approx(trees.predict(rows)[:, 0])


def test_a_missing_openmp_gets_the_remedy(tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    toy_table().write_csv(tmp_path / "flows.csv")
    program = "from nidsmith.cli.main import main; main('train flows.csv --out model.nids'.split())"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "apt install libgomp1" in done.stderr and "Traceback" not in done.stderr


def test_judging_only_the_alerts_changes_none_of_them():
    model = nidsmith.train(toy_table(), false_alarms=0.01, benign_share=0.99).model
    rows = model.encode(toy_flows(1))
    whole, quick = model.judge(rows), model.judge(rows, alerts_only=True)
    assert np.array_equal(whole.labels, quick.labels) and np.isinf(quick.margin).any()
    assert np.array_equal(whole.margin[whole.alert], quick.margin[quick.alert])


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="the processor has no AVX2")
def test_the_sweep_compiles_to_vector_instructions():
    """It is a twentieth as fast without them, and a new Python or numba can take them away."""
    nodes = np.array([1, 1, 2], np.int32)
    sweep = plan_sweep(np.array([0, 3]), nodes * 0, np.zeros(3, np.float32), np.zeros(3, bool), nodes)
    compiled = njit(lambda sweep, ranks, at: _sweep_tree(sweep, 0, ranks, at, len(at)))
    compiled(sweep, np.zeros((1, 64), np.int8), np.zeros(64, np.uint8))
    assert re.search(r"vpcmp\w*b\s.*%[yz]mm", "".join(compiled.inspect_asm().values()))
