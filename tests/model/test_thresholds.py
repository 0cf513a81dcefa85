import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import toy_flows, toy_table

import nidsmith
from nidsmith.detectors import training
from nidsmith.detectors.learners import boost
from nidsmith.detectors.training import NOVELTY, HeadPlan, ModelBuilder, fit_model
from nidsmith.evaluation.scorecard import score_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.thresholds import class_margin, shared_thresholds
from nidsmith.table.flows import concat


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 400), st.floats(0.001, 0.9))
def test_heads_together_keep_to_the_budget_even_with_ties(seed, heads, rows, budget):
    random = np.random.default_rng(seed)
    scores = random.integers(0, 30, (heads, rows)).astype(float)
    thresholds = shared_thresholds(scores, random.random(heads) + 0.01, budget)
    assert (scores > thresholds[:, None]).any(axis=0).mean() <= budget


def test_new_rows_alarm_at_the_requested_rate_on_average():
    random = np.random.default_rng(0)
    rates = [1 - shared_thresholds(random.random((1, 999)), np.ones(1), 0.01)[0] for _ in range(500)]
    assert np.mean(rates) == pytest.approx(0.01, rel=0.05)


def test_heads_that_share_a_budget_keep_to_it_on_new_rows():
    random = np.random.default_rng(0)
    draws = [shared_thresholds(random.random((3, 999)), np.array([0.5, 0.3, 0.2]), 0.02) for _ in range(500)]
    assert np.mean(1 - np.prod(draws, axis=1)) == pytest.approx(0.02, rel=0.05)


def test_alarms_that_another_head_raises_cost_nothing():
    scores = np.tile(np.arange(999.0), (2, 1))
    first, second = shared_thresholds(scores, np.array([0.95, 0.05]), 0.02)
    assert first == second == pytest.approx(980)


def test_each_fold_leaves_out_its_share_of_made_up_rows():
    made, shares = toy_flows(1, {"scan": 400}), []

    def fit(examples, seed):
        shares.append(1 - examples.observed.mean())
        return boost.fit(examples, seed)

    flows = concat([toy_flows(), made.with_rows(made.to_array(), "synthetic")])
    ModelBuilder.of(flows, TrainingSettings()).with_heads(HeadPlan("main", "main", fit))
    assert shares == pytest.approx([400 / 1860] * 5, abs=0.015)


@pytest.mark.parametrize(("budget", "held_out"), [(0.2, 300), (0.1, 1200)])
def test_a_large_table_holds_out_one_fold_if_that_is_ample(monkeypatch, budget, held_out):
    monkeypatch.setattr(training, "_MANY_ROWS", 1000)
    model = fit_model(toy_flows(), TrainingSettings(false_alarms=budget))
    assert model.provenance.calibration.benign_rows == held_out
    assert score_flows(model, toy_flows(1)).metrics.false_alarm_rate.value < 1.3 * budget


def test_a_class_threshold_cuts_where_weighted_false_alarms_begin():
    margins, correct = np.arange(40.0, 0, -1), np.arange(40) != 30
    assert class_margin(margins, correct, np.where(correct, 1, 100.0), 39) == 10.5
    assert class_margin(margins, correct, np.ones(40), 39) == 0


def test_a_stated_benign_share_trades_false_alarms_for_f1():
    flows, fresh = toy_flows(), toy_flows(1, {"benign": 5000, "flood": 200, "scan": 200})
    plain, strict = (
        score_flows(
            fit_model(flows, TrainingSettings(false_alarms=0.05, benign_share=share)), fresh, 0.999
        ).metrics
        for share in (None, 0.999)
    )
    assert strict.false_alarms < plain.false_alarms / 5
    assert strict.per_class["scan"].f1_at_share > plain.per_class["scan"].f1_at_share


def test_the_novelty_head_calls_an_unseen_attack_unknown():
    builder = ModelBuilder.of(toy_flows(), TrainingSettings(false_alarms=0.02)).with_detector()
    fresh = toy_flows(1, {"benign": 3000, "flood": 1, "scan": 1, "unseen": 200})
    plain, both = (
        score_flows(each.finish(), fresh).metrics for each in (builder, builder.with_heads(NOVELTY))
    )
    assert plain.per_class["unseen"].detected.value < 0.2
    assert both.confusion[both.names.index("unseen")][both.names.index("Unknown")] > 150
    assert both.false_alarm_rate.value < 0.03


def test_a_model_that_the_budget_leaves_blind_says_so():
    table = toy_table(sizes={"benign": 300, "flood": 100})
    mislabelled = toy_table(1, {"benign": 0, "flood": 30}).with_columns(label=pl.lit("benign"))
    for data, is_blind in (
        (table, False),
        (pl.concat([table, mislabelled]).select("packets", "label"), True),
    ):
        clipped = data.with_columns(pl.col("packets").clip(upper_bound=30))
        notes = nidsmith.train(clipped, false_alarms=0.01).notes
        assert any("found no attack" in note for note in notes) == is_blind


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kinds", [1, 5])
def test_benign_rows_that_all_repeat_stay_quiet(seed, kinds):
    common = toy_table(seed, {"benign": kinds})
    table = pl.concat([*[common] * (240 // kinds), toy_table(seed, {"benign": 0, "flood": 80})])
    metrics = nidsmith.evaluate(nidsmith.train(table, seed=seed).model, table).scores.metrics
    assert (metrics.false_alarms, metrics.detection_rate.value) == (0, 1)
