import json

import numpy as np
import polars as pl
import pytest
from tables import toy_table

import nidsmith


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return nidsmith.run(toy_table(), tmp_path_factory.mktemp("run"), false_alarms=0.02)


def test_writes_the_model_that_the_report_describes(finished):
    report = json.loads(finished.report_path.with_suffix(".json").read_text())
    model = nidsmith.load_model(finished.model_path)
    assert report["scores"]["metrics"]["rows"] + sum(model.provenance.rows.values()) == 1460
    assert report["scores"]["overlap"] is None
    assert report["scores"]["metrics"]["detection_rate"]["value"] > 0.95
    assert report["audit_after"]["thresholds"] == {head.name: head.threshold for head in model.heads}
    # The main head is proved as it is, so the guard earns no share.
    assert {head.role for head in model.heads} == {"main", "novelty"}
    assert "did not earn a share" in model.provenance.steps[-1]


def test_the_first_screen_answers_six_questions(finished):
    assert len(finished.document().answers) == 6
    assert "false alarms" in str(finished) and "random split" in str(finished).lower()
    assert "<table>" in finished._repr_html_()


def test_test_rows_have_no_say_in_the_model(tmp_path):
    training = toy_table(sizes={"benign": 400, "flood": 80})
    half_seen = pl.concat([training[:100], toy_table(1)[:100]])
    first = nidsmith.run(training, tmp_path / "a", test=half_seen)
    second = nidsmith.run(training, tmp_path / "b", test=toy_table(2).filter(label="benign"))
    assert first.model_path.read_bytes() == second.model_path.read_bytes()
    assert (first.scores.overlap.share, first.scores.overlap.metrics_without.rows) == (0.5, 100)
    assert "50%" in first.report_path.read_text()
    assert second.audit_after is None


def test_identifiers_times_and_second_labels_are_never_features():
    table = toy_table().with_columns(
        id=pl.int_range(pl.len()),
        src_ip=pl.format("10.0.0.{}", pl.col("label").rank("dense")),
        timestamp=pl.datetime(2024, 1, 1) + pl.duration(seconds=pl.int_range(pl.len())),
        is_attack=(pl.col("label") != "benign").cast(pl.Int8),
    )
    assert nidsmith.train(table).features == ("packets", "seconds", "size", "service")


def test_benign_rows_alone_give_a_novelty_detector(tmp_path):
    result = nidsmith.run(toy_table(sizes={"benign": 1500}), tmp_path, false_alarms=0.02)
    floods = nidsmith.detect(result.model, toy_table(1).filter(label="flood"))
    assert floods.by_class["Unknown"] > 180
    assert nidsmith.detect(result.model, toy_table(2, {"benign": 5000})).alerts < 150


def test_a_class_of_one_row_is_trained_on_and_named(tmp_path):
    result = nidsmith.run(toy_table(sizes={"benign": 200, "flood": 1}), tmp_path)
    assert any("flood (1)" in note for note in result.notes)


def test_calibration_restores_the_budget_after_drift():
    def drifted(seed):
        benign = toy_table(seed, {"benign": 3000})
        return benign.with_columns(pl.col("packets") * 2, pl.col("size") + 100)

    model = nidsmith.train(toy_table(), false_alarms=0.01).model
    before = nidsmith.evaluate(model, drifted(1))
    after = nidsmith.calibrate(model, drifted(2).drop("label")).model
    assert before.scores.over_budget and any("Drift" in note for note in before.notes)
    assert nidsmith.evaluate(after, drifted(1)).scores.metrics.false_alarm_rate.value < 0.015
    assert not nidsmith.evaluate(after, drifted(1)).notes
    assert np.array_equal(after.heads[0].scorer.value, model.heads[0].scorer.value)


def test_calibration_refuses_the_training_rows():
    with pytest.raises(nidsmith.InputError, match="1,200 rows that the model was fitted on"):
        nidsmith.calibrate(nidsmith.train(toy_table()).model, toy_table())
