import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from tables import toy_table

import nidsmith
from nidsmith.commands.demo import write_sample
from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.features.connection import connection_view
from nidsmith.features.derived import TRAFFIC
from nidsmith.io.load import read_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.travelling import TravellingRows
from nidsmith.schema.causes import causes_of, set_aside

BUDGET = 0.02


def bare(flows):
    """Without addresses and times, as most published tables are."""
    return replace(flows, endpoints=pl.DataFrame(), tags=flows.tags.with_columns(pl.col("time").shift(10**9)))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("lab"), size=1200)


@pytest.fixture(scope="module")
def lab(sample):
    return bare(read_flows(sample.flows))


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """Benign traffic, and labelled rows to test on, from a faster network whose hosts have other stacks."""
    flows = bare(read_flows(write_sample(tmp_path_factory.mktemp("other"), seed=1, size=2400).flows))
    times = [feature.name for feature in flows.schema.features if feature.unit == "us"]
    features = flows.features.with_columns(
        pl.col(times) // 8, fwd_init_window=pl.lit(26883), bwd_init_window=pl.col("bwd_init_window") // 3
    )
    flows, own = (
        replace(flows, features=features),
        flows.is_class(flows.benign) & (np.arange(len(flows)) % 2 == 0),
    )
    return flows.take(own), flows.take(~own)


@pytest.fixture(scope="module")
def alone(lab):
    return nidsmith.train(lab, false_alarms=BUDGET)


@pytest.fixture(scope="module")
def fitted(lab, elsewhere):
    return nidsmith.train(lab, network=elsewhere[0], false_alarms=BUDGET)


def rates(model, rows):
    metrics = nidsmith.evaluate(model, rows).scores.metrics
    return metrics.detection_rate.value, metrics.false_alarm_rate.value


def read_by(model, role):
    heads = [head for head in model.heads if head.role == role]
    return {model.schema.names[index] for head in heads for index in head.scorer.features_used}


def test_the_network_sets_the_thresholds_and_the_lab_stays_quiet(fitted, elsewhere):
    own, test = elsewhere
    detected, false_alarms = rates(fitted.model, test)
    assert detected > 0.8 and false_alarms < 2 * BUDGET
    assert fitted.provenance.calibration.benign_rows == fitted.transfer.network_rows == len(own)
    assert fitted.transfer.lab_false_alarms.value < 0.1
    assert read_by(fitted.model, "travelling") <= set(causes_of(own.schema).portable)
    assert fitted.transfer.set_aside["fwd_init_window"] == "set by the client's TCP stack"


def test_calibrating_elsewhere_hands_the_budget_to_the_travelling_head(alone, lab, elsewhere):
    own, test = elsewhere
    moved = nidsmith.calibrate(alone.model, own).model
    assert {head.role: head.share for head in moved.heads} == pytest.approx(
        {"main": 0.15, "travelling": 0.85}
    )
    detected, false_alarms = rates(moved, test)
    assert detected > 0.7 and false_alarms < 2 * BUDGET


def test_a_shifted_row_rests_with_its_source(lab):
    rows = TravellingRows.of(ModelBuilder.of(lab, TrainingSettings(shift="none")))
    validation = rows.validation()
    for fold in range(4):
        [made] = validation.made_up[fold]
        assert len(made) == (validation.folds[rows.sources] != fold).sum() < len(rows.sources)
        seen = validation.examples.take(validation.folds != fold).rows[:, 1]
        assert np.isin(made.rows[:, 1], seen).all()


def test_run_adds_episode_heads_for_a_log_with_addresses(sample, lab, tmp_path, nidsmith_command, hurried):
    other = write_sample(tmp_path, seed=2, size=1200)
    options = (
        "--network",
        other.flows,
        "--false-alarms",
        BUDGET,
        "--augment",
        "none",
        "--out",
        tmp_path / "out",
    )
    assert nidsmith_command("run", sample.flows, *options)[0] == 0
    report, model = json.loads((tmp_path / "out/report.json").read_text()), tmp_path / "out/model.nids"
    assert len(report["transfer"]["steps"]) == 4 and report["screening"]["flows"] > 1000
    assert "The gain of each step" in (tmp_path / "out/report.html").read_text()
    model = nidsmith.load_model(model)
    assert read_by(model, "episode") and read_by(model, "episode") <= set(TRAFFIC.names)
    for role in ("main", "travelling", "guard", "novelty"):
        assert read_by(model, role).isdisjoint(TRAFFIC.names)
    assert read_by(model, "novelty").isdisjoint(set_aside(lab.schema))
    assert rates(model, sample.flows)[0] > 0.9
    with pytest.raises(InputError, match="run --network"):
        nidsmith.harden(model, sample.flows)


def test_other_meters_meet_in_the_view_and_the_lab_needs_no_benign_rows(sample, elsewhere):
    own, test = elsewhere
    attacks = (rows := read_flows(sample.flows)).take(~rows.is_class(rows.benign))
    protocols = own.features.select("protocol")
    halves = [connection_view(replace(own, endpoints=protocols)), test]
    result = nidsmith.train(attacks, network=halves, false_alarms=BUDGET, shift="both")
    assert result.meter == "connection" and result.transfer.lab_benign_rows == 0
    assert result.transfer.network_rows == len(own) + test.is_class(test.benign).sum()
    assert any("labelled as attacks" in note for note in result.notes)
    assert rates(result.model, sample.flows)[0] > 0.8


def test_an_unknown_table_takes_a_network_but_no_shifts():
    own = toy_table(1, {"benign": 300}).drop("label")
    result = nidsmith.train(toy_table(), network=own, false_alarms=BUDGET)
    assert [head.role for head in result.model.heads] == ["main"]
    assert result.provenance.calibration.benign_rows == 300 and result.transfer.shift == "none"


def test_what_cannot_be_fitted_is_refused(lab, elsewhere):
    own = elsewhere[0]
    for data, options, message in (
        (lab, {"network": own.take(np.arange(5))}, "5 benign flows"),
        (own, {"network": own}, "no labelled attacks"),
        (lab, {"network": toy_table()}, "no flow log of a known meter"),
        (lab, {"shift": "transport"}, "--network"),
        (lab, {"shift": "far"}, "must be one of"),
    ):
        with pytest.raises(InputError, match=message):
            nidsmith.train(data, **options)
