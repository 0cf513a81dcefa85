import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from tables import toy_table

import nidsmith
from nidsmith.evaluation.curves import curve_of
from nidsmith.evaluation.metrics import measure

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=600)
# Rounding makes ties.
SCORES, WEIGHTS = np.round(RANDOM.normal(TRUTH), 1), RANDOM.choice([1.0, 30.0], 600)
NAMES = ["benign", "a", "b"]


def test_areas_are_scikit_learns_with_weights_and_ties():
    metrics = measure(TRUTH, TRUTH, NAMES, weights=WEIGHTS, scores=SCORES)
    for found, rows in ((metrics, TRUTH >= 0), (metrics.per_class["a"], TRUTH < 2)):
        expected = [
            area(TRUTH[rows] > 0, SCORES[rows], sample_weight=WEIGHTS[rows])
            for area in (roc_auc_score, average_precision_score)
        ]
        assert [found.roc_auc, found.pr_auc] == pytest.approx(expected)
    assert np.isnan(measure(TRUTH * 0, TRUTH, NAMES, scores=SCORES).roc_auc)


def test_the_curve_spans_all_rates_and_encloses_its_area():
    curve = curve_of(SCORES, TRUTH, WEIGHTS, NAMES)
    area = np.trapezoid(curve.overall_detection_rates, curve.false_alarm_rates)
    assert area == pytest.approx(roc_auc_score(TRUTH > 0, SCORES, sample_weight=WEIGHTS), abs=0.005)
    assert curve.precisions["a"][-1] == pytest.approx(WEIGHTS[TRUTH == 1].sum() / WEIGHTS[TRUTH < 2].sum())


def test_results_become_frames_and_attributions_add_up():
    table = toy_table(sizes={"benign": 300, "flood": 40})
    trained = nidsmith.train(table, detector={"name": "boost", "rounds": 5})
    by_class = nidsmith.evaluate(trained.model, table).to_frame()
    assert by_class.select("class", "support").rows() == [("benign", 300), ("flood", 40)]
    assert {"f1.low", "roc_auc"} <= {*by_class.columns} and trained.to_frame().height == 2
    shares = nidsmith.attributions(trained.model, table)
    margins = trained.model.margins(trained.model.encode(nidsmith.read_flows(table)))
    assert (
        shares.columns == table.columns[:-1] and np.ptp(margins - shares.sum_horizontal().to_numpy()) < 1e-9
    )
