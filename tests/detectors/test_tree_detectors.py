import numpy as np
import pytest

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import forest, tree
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema


def examples(rows, labels, weights=None):
    rows = np.asarray(rows, np.float32)
    schema = Schema("unknown", tuple(Feature(f"x{place}") for place in range(rows.shape[1])))
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    return Examples(schema, ("Benign", "A", "B"), rows, np.asarray(labels), weights, np.ones(len(rows), bool))


def test_parts_one_value_from_its_neighbours_among_thousands():
    values = np.arange(10_000).repeat(5)[:, None]
    model = forest.fit(examples(values, (values[:, 0] == 8080).astype(int)), 0, n_estimators=15)
    assert model.predict(np.float32([[8079], [8080], [8081]])).argmax(axis=1).tolist() == [0, 1, 0]


def test_learns_from_nan_and_infinity():
    rows = np.repeat([[np.nan], [1.0], [np.inf]], 30, axis=0)
    model = forest.fit(examples(rows, np.repeat([0, 1, 2], 30)), 0, n_estimators=5)
    model.check(1)
    assert model.predict(rows[::30]) == pytest.approx(np.eye(3))


def test_weights_decide_between_equal_rows():
    model = forest.fit(examples(np.zeros((400, 2)), [0, 1] * 200, [1, 3] * 200), 0)
    assert model.predict(np.zeros((1, 2)))[0] == pytest.approx([0.25, 0.75, 0], abs=0.02)


def test_one_tree_grades_pure_leaves_by_their_size():
    values = np.float32([[-1e30]] * 5 + [[-0.0], [0.0]] * 100 + [[2.5]] * 50)
    model = tree.fit(examples(values, [1] * 5 + [0] * 200 + [1] * 50), 0)
    few, benign, many = model.predict(np.float32([[-1e30], [0], [2.5]]))[:, 1]
    assert benign < 0.5 < few < many < 1
