import json

import polars as pl
import pytest
from tables import toy_flows, toy_table

import nidsmith
from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import TrainingError
from nidsmith.evaluation.augmentation import CLASS_WEIGHTS, Candidate, Trial, rare_classes
from nidsmith.evaluation.confidence import UNMEASURED, Estimate
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.augmentation import _choose
from nidsmith.synthesis.generators.gans import Gan
from nidsmith.synthesis.registry import synthesizer
from nidsmith.table.keys import row_keys

SIZES = {"benign": 600, "flood": 300, "scan": 30}


def test_rare_classes_are_found():
    assert rare_classes(toy_flows(sizes=SIZES)) == {"scan": 30}


def test_a_synthesizer_never_sees_the_fold_that_judges_it():
    flows = toy_flows(sizes=SIZES)
    copies = Candidate(synthesizer("oversample"), 4).maker(flows, ["scan"], 0)
    validation = ModelBuilder.of(flows, TrainingSettings()).with_made_up(copies).validation
    for fold in range(4):
        fitted, judged = validation.training(fold), validation.validation(fold)
        assert len(judged) and (~fitted.observed).sum() > 500
        assert not set(row_keys(fitted.rows)) & set(row_keys(judged.rows))


@pytest.mark.parametrize(
    ("default_gain", "rival_gain", "winner"),
    [(0, 0, None), (-0.01, -0.1, None), (0.01, 0.02, "trees"), (0.01, 0.1, "smote"), (-0.01, 0.02, "smote")],
)
def test_rows_are_kept_only_if_they_help(default_gain, rival_gain, winner):
    def trial(method, multiple, gain):
        interval = Estimate(gain, gain - 0.03, gain + 0.03)
        return Trial(method, multiple, {}, 0.5 + gain, 0.5 + gain, UNMEASURED, interval)

    baselines = [trial("none", 0, 0), trial(CLASS_WEIGHTS, 0, 0)]
    chosen = _choose([*baselines, trial("trees", 4, default_gain), trial("smote", 4, rival_gain)], "auto")
    assert (chosen and chosen.method) == winner


def test_synthetic_rows_are_trained_on_but_never_counted():
    result = nidsmith.train(toy_table(sizes=SIZES), augment="trees", false_alarms=0.01)
    assert result.augmentation.added["scan"] >= 125 and "scan synthetic rows" in result.provenance.steps[0]
    assert result.provenance.rows == SIZES and len(result.model.fitted_keys) == sum(SIZES.values())
    assert result.cross_validated["scan"].value > 0.8
    assert [trial.method for trial in result.augmentation.trials[:2]] == ["none", CLASS_WEIGHTS]


def test_synth_writes_the_inputs_own_columns(nidsmith_command, tmp_path):
    table, source, out = toy_table(sizes=SIZES), tmp_path / "flows.csv", tmp_path / "made.csv"
    table.write_csv(source)
    arguments = "synth", source, "--class", "SCAN", "--rows", 70, "--out", out, "--report", tmp_path, "--json"
    status, output, _ = nidsmith_command(*arguments)
    made = pl.read_csv(out)
    assert status == 0 and made.schema == table.schema and made["label"].to_list() == ["scan"] * 70
    assert (
        json.loads(output)["quality"]["valid"] == 1 and "synthetic" in (tmp_path / "report.html").read_text()
    )


def test_a_class_of_identical_rows_is_no_obstacle():
    table = pl.concat([toy_table(sizes={"benign": 300}), *[toy_table(sizes={"scan": 1})] * 30])
    assert nidsmith.synth(table, "scan", 5).table.height == 5
    assert nidsmith.train(table, augment="trees").provenance.rows["scan"] == 30


def test_an_unknown_class_gets_the_choices():
    with pytest.raises(nidsmith.InputError, match="benign, flood and scan"):
        nidsmith.synth(toy_table(), "worm", 5)


def test_a_diverged_gan_writes_nothing(tmp_path, monkeypatch):
    def diverge(*arguments):
        raise TrainingError("The GAN diverged")

    monkeypatch.setattr(Gan, "_train", diverge)
    with pytest.raises(TrainingError, match="diverged"):
        nidsmith.synth(toy_table(), "scan", 5, tmp_path / "made.csv", method="wgan")
    with pytest.raises(TrainingError, match="diverged"):
        nidsmith.train(toy_table(), tmp_path / "model.nids", augment="wgan")
    assert not list(tmp_path.iterdir())


def test_a_tiny_class_gets_a_head_that_reads_no_other_attack():
    sizes = {"benign": 1500, "flood": 300, "scan": 20}
    model = nidsmith.train(toy_table(sizes=sizes), augment="trees", false_alarms=0.01).model
    (rare,) = (head for head in model.heads if head.role == "rare")
    fresh = toy_flows(1, {"benign": 2000, "flood": 100, "scan": 100})
    alerts = rare.log_odds(model.encode(fresh)) > rare.threshold
    assert alerts[fresh.is_class("scan")].mean() > 0.9 > 0.2 > alerts[fresh.is_class("flood")].mean()
    assert nidsmith.evaluate(model, fresh).scores.metrics.false_alarm_rate.value < 0.02
