import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from nidsmith.evaluation.confidence import proportion
from nidsmith.evaluation.metrics import measure

NAMES = ("Benign", "A", "B")


def verdicts(seed=0, rows=600):
    random = np.random.default_rng(seed)
    truth = random.choice(3, rows, p=[0.7, 0.2, 0.1])
    return truth, np.where(random.random(rows) < 0.8, truth, random.integers(0, 3, rows))


@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn(weighted):
    truth, called = verdicts()
    weights = np.where(truth == 0, 9.0, 1.0) if weighted else None
    metrics = measure(truth, called, NAMES, weights=weights)
    ours = [[row.precision.value, row.recall.value, row.f1.value] for row in metrics.per_class.values()]
    theirs = precision_recall_fscore_support(truth, called, sample_weight=weights)[:3]
    assert np.array(ours) == pytest.approx(np.transpose(theirs))
    assert metrics.macro_f1.value == pytest.approx(
        f1_score(truth, called, average="macro", sample_weight=weights)
    )
    assert metrics.false_alarm_rate.value == pytest.approx((called[truth == 0] > 0).mean())


def test_precision_at_a_share_weights_benign_rows():
    truth, called = verdicts()
    weights = np.where(truth == 0, 99 * (truth > 0).sum() / (truth == 0).sum(), 1.0)
    metrics = measure(truth, called, NAMES, benign_share=0.99)
    assert metrics.precision_at_share.value == pytest.approx(
        np.average(truth > 0, weights=weights * (called > 0))
    )
    assert metrics.per_class["A"].f1_at_share == pytest.approx(
        f1_score(truth == 1, called == 1, sample_weight=weights)
    )


@pytest.mark.parametrize(("hits", "trials"), [(0, 3000), (5, 20), (7, 7)])
def test_intervals_are_wilsons(hits, trials):
    estimate = proportion(hits, trials)
    assert (estimate.low, estimate.high) == pytest.approx(
        binomtest(hits, trials).proportion_ci(method="wilson")
    )


def test_f1_intervals_cover_the_truth():
    true_f1 = measure(*verdicts(0, 400_000), NAMES).per_class["B"].f1.value
    intervals = [measure(*verdicts(seed), NAMES).per_class["B"].f1 for seed in range(1, 201)]
    assert 0.91 < np.mean([each.low <= true_f1 <= each.high for each in intervals]) < 0.99


def test_what_cannot_be_measured_is_nan():
    metrics = measure(np.ones(5, int), np.ones(5, int), NAMES)
    assert np.isnan([metrics.false_alarm_rate.value, metrics.precision_at_share.value]).all()
    assert metrics.detection_rate.value == 1
