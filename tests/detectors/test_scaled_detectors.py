import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import knn, mlp, svm
from nidsmith.errors import ModelFileError
from nidsmith.model.scaled.scorer import Inputs
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema

SCHEMA = Schema("unknown", (Feature("x"), Feature("y"), Feature("kind", "category", values=("a", "b", "c"))))
ODD_ROWS = np.array([[np.nan, np.inf, np.nan], [-np.inf, 3e38, 7], [0, 0, -np.inf]], np.float32)


def ring(count, seed=0):
    """Class 1 lies outside a circle, class 2 is one category, and class 3 has no rows."""
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.uniform(-1, 1, (count, 2)), rng.integers(0, 3, count)]).astype(np.float32)
    labels = np.where(rows[:, 2] == 1, 2, np.hypot(rows[:, 0], rows[:, 1]) > 0.8)
    return Examples(SCHEMA, ("Benign", "A", "B", "C"), rows, labels, np.ones(count), np.ones(count, bool))


@pytest.fixture(scope="module", params=[knn, svm, mlp], ids=["knn", "svm", "mlp"])
def detector(request):
    return request.param


@pytest.fixture(scope="module")
def scorer(detector):
    return detector.fit(ring(1500), 0)


def test_learns_a_curve_and_a_category_and_never_names_an_empty_class(scorer):
    test = ring(500, seed=1)
    called = scorer.predict(test.rows).argmax(axis=1)
    assert (called == test.labels).mean() > 0.93
    assert 3 not in called


def test_odd_values_and_empty_input_get_probabilities(scorer):
    assert scorer.predict(ODD_ROWS).sum(axis=1) == pytest.approx(1)
    assert scorer.predict(ODD_ROWS[:0]).shape == (0, 4)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_fits_a_handful_of_rows(detector, count):
    fitted = detector.fit(ring(count), 0)
    fitted.check(3)
    assert np.isfinite(fitted.predict(ODD_ROWS)).all()


@given(data=st.data())
def test_changed_arrays_are_refused_or_run_safely(scorer, data):
    arrays = {name: array.copy() for name, array in scorer.arrays().items()}
    array = arrays[data.draw(st.sampled_from(sorted(arrays)))].reshape(-1)
    extremes = [0, -1, 1, 2**31 - 1] + [1e-40, 9e11, -9e11, np.inf] * (array.dtype.kind == "f")
    array[data.draw(st.integers(0, len(array) - 1)) :] = data.draw(st.sampled_from(extremes))
    try:
        changed = type(scorer).from_arrays(arrays, 3)
    except ModelFileError:
        return
    assert np.isfinite(changed.predict(np.vstack([ODD_ROWS, ring(20).rows]))).all()


@pytest.mark.parametrize("count", [3, 2000])
def test_neighbours_are_those_of_a_full_search(count):
    examples, queries = ring(count), ring(100, seed=2).rows
    model = knn.fit(examples, 0)
    gaps = np.minimum((model.inputs.coded(queries)[:, None] - model.points) ** 2, 1).sum(axis=2)
    nearest = model.labels[gaps.argsort(axis=1)[:, : math.isqrt(count)]]
    assert model.predict(queries) == pytest.approx(np.eye(4)[nearest].mean(axis=1))


def test_equal_rows_give_exactly_k_votes():
    examples = replace(ring(900), rows=np.zeros((900, 3), np.float32))
    votes = knn.fit(examples, 0).predict(np.zeros((1, 3), np.float32)) * 30
    assert votes == pytest.approx(votes.round())


@pytest.mark.parametrize("names", [[0, 1, 2], [0, 3, 3], [3, 1, 0]])
def test_the_kernel_machine_decides_as_scikit_learns_does(names):
    examples, queries = ring(400), ring(300, seed=3).rows
    examples = replace(examples, labels=np.take(names, examples.labels))
    model = svm.fit(examples, 0, log=False)
    exact = SVC(C=10).fit(model.inputs.one_hot(examples.rows), examples.labels)
    assert np.array_equal(model.predict(queries).argmax(axis=1), exact.predict(model.inputs.one_hot(queries)))


def test_an_unseen_category_lights_no_column():
    assert not Inputs.fit(SCHEMA, ring(50).rows).one_hot(ODD_ROWS)[:, 2:].any()


def test_thinning_spares_small_classes_and_keeps_total_weights():
    examples = replace(ring(10_000), labels=np.repeat([0, 1, 3], [9000, 950, 50]))
    kept = examples.thinned(2000, np.random.default_rng(0))
    assert np.bincount(kept.labels).tolist() == [1000, 950, 0, 50]
    assert np.bincount(kept.labels, kept.weights) == pytest.approx([9000, 950, 0, 50])


def test_scoring_imports_no_training_library():
    code = "import sys; from nidsmith.model.scaled import kernel, perceptron; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
