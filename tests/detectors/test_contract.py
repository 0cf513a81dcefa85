"""What every kind of detector must do."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from tables import toy_flows, toy_table

from nidsmith.detectors.training import fit_model
from nidsmith.evaluation.scorecard import score_flows
from nidsmith.io.load import read_flows
from nidsmith.model.explain import driving_features
from nidsmith.model.file import load_model, save_model
from nidsmith.model.settings import DETECTORS, TrainingSettings
from nidsmith.table.flows import concat

pytestmark = pytest.mark.parametrize("kind", DETECTORS)
BUDGET = 0.02


@cache
def trained(kind):
    return fit_model(toy_flows(), TrainingSettings(kind, BUDGET))


def test_finds_attacks_within_the_budget(kind):
    fresh = toy_flows(1, {"benign": 5000, "flood": 200, "scan": 200})
    metrics = score_flows(trained(kind), fresh).metrics
    assert metrics.false_alarm_rate.value < 1.6 * BUDGET
    assert min(metrics.per_class[name].recall.value for name in ("flood", "scan")) > 0.9


def test_the_same_seed_gives_the_same_file(kind, tmp_path):
    save_model(trained(kind), tmp_path / "a")
    save_model(fit_model(toy_flows(), TrainingSettings(kind, BUDGET)), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_scores_alike_after_saving(kind, tmp_path):
    model = trained(kind)
    save_model(model, tmp_path / "model.nids")
    rows = model.encode(toy_flows(1))
    loaded = load_model(tmp_path / "model.nids")
    assert loaded.provenance == model.provenance
    assert np.array_equal(loaded.margins(rows), model.margins(rows))


def test_scores_odd_values_and_no_rows(kind):
    model = trained(kind)
    odd = toy_table(1)[:4].with_columns(
        seconds=pl.Series([np.nan, np.inf, -np.inf, 1e300]),
        service=pl.Series(["never seen", None, "", "web"]),
    )
    assert np.isfinite(model.margins(model.encode(read_flows(odd, like=model.schema)))).all()
    assert len(model.judge(np.zeros((0, 4))).labels) == 0


def test_a_row_scores_alike_in_any_batch(kind):
    model = trained(kind)
    rows = model.encode(toy_flows(1))
    assert model.margins(rows[7:8]) == pytest.approx(model.margins(rows)[7:8], abs=1e-3)


def test_alerts_are_the_scores_above_the_threshold(kind):
    model = trained(kind)
    verdicts = model.judge(model.encode(toy_flows(1)))
    assert np.array_equal(verdicts.alert, verdicts.labels > 0)
    assert (model.scores(verdicts.margin)[verdicts.alert] >= model.threshold).all()
    assert (model.scores(verdicts.margin)[~verdicts.alert] <= model.threshold).all()


def test_names_the_feature_that_gives_an_attack_away(kind):
    model, flows = trained(kind), toy_flows(1)
    rows = model.encode(flows)[flows.is_class("flood")]
    strongest = driving_features(model, rows, model.judge(rows).head).list.first()
    assert (strongest == "packets").mean() > 0.9


def test_takes_a_class_of_one_row(kind):
    model = fit_model(toy_flows(sizes={"benign": 80, "flood": 1, "scan": 2}), TrainingSettings(kind))
    assert model.classes == ("benign", "flood", "scan")
    assert "too few" in model.provenance.notes[0]


def test_made_up_rows_set_no_threshold(kind):
    real, made = toy_flows(), toy_flows(1)
    made = made.with_rows(made.to_array(), "synthetic")
    provenance = fit_model(concat([real, made]), TrainingSettings(kind)).provenance
    assert provenance.calibration.benign_rows == provenance.rows["benign"] == 1200
