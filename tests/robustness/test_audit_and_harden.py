import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from tables import toy_flows, toy_table

import nidsmith
from nidsmith.robustness import audit as auditing
from nidsmith.robustness.hardening import hardening
from nidsmith.robustness.target import ModelTarget
from nidsmith.schema.threat import Allowance, ThreatModel
from nidsmith.table.sampling import sample_stream

THREAT = ThreatModel("lab", allow=(Allowance(free=("window",), grow={"packets": "100%"}),))


def lab_table(seed=0, benign=1500, attacks=200):
    """The lab's attacker has a telltale window. Its few packets and the peer's silence give it away too."""
    random, attack = np.random.default_rng(seed), np.repeat([False, True], [benign, attacks])
    return pl.DataFrame(
        {
            "window": np.where(attack, 29200, random.integers(1000, 20000, len(attack))),
            "packets": np.where(
                attack, random.integers(2, 9, len(attack)), random.integers(8, 400, len(attack))
            ),
            "reply": np.where(attack, random.random(len(attack)), 20 * random.random(len(attack))),
            "service": random.choice(["web", "dns"], len(attack)),
            "label": np.where(attack, "scan", "benign"),
        }
    )


@pytest.fixture(scope="module")
def plain():
    return nidsmith.train(lab_table(), detector="tree", false_alarms=0.02).model


@pytest.fixture(scope="module")
def hardened(plain):
    return nidsmith.harden(plain, lab_table(), threat_model=THREAT)


def test_a_detector_that_leans_on_the_window_falls(plain):
    result = nidsmith.audit(plain, lab_table(1), threat_model=THREAT)
    scan = result.per_class["scan"]
    assert (scan.clean, scan.survived, scan.proved, scan.called_normal) == (1, 0, 0, 1)
    assert scan.evasion_increase_rate == 1
    assert scan.leans_on == {"window": 1}
    assert scan.frozen == ("reply", "service")
    assert (scan.by_budget[0], scan.by_features_set[0], scan.by_features_set[1]) == (0, 1, 0)
    assert result.evasive.observed().features.is_empty()
    assert "from 100% to 0%" in repr(result)


def test_hardening_holds_on_new_rows_within_the_budget(hardened):
    assert hardened.before.overall.survived == 0
    result = nidsmith.audit(hardened.model, lab_table(2, benign=5000), threat_model=THREAT)
    assert 0.9 < result.overall.proved <= result.overall.survived <= result.overall.clean
    # A threshold that rests on 22 alarms is itself uncertain by two fifths.
    assert result.false_alarm_rate.low < 0.02 * 1.4
    assert not [note for note in hardened.notes if "flatters" in note]


def test_searches_without_the_proof_evade_no_more_than_it_leaves(hardened):
    model, flows = hardened.model, nidsmith.read_flows(lab_table(2))
    [searched] = auditing.audit_targets([ModelTarget(model)], model.schema, flows, THREAT, 0)
    assert searched.overall.proved is None
    assert searched.overall.survived >= nidsmith.audit(model, flows).overall.proved > 0.9


def test_a_wide_table_is_guarded_by_the_few_features_that_matter():
    random, attack = np.random.default_rng(0), np.repeat([False, True], [800, 200])
    cells = random.lognormal(size=(len(attack), 60))
    cells[attack, 40] *= 1000
    table = pl.DataFrame(cells).with_columns(label=np.where(attack, "flood", "benign"))
    result = nidsmith.harden(nidsmith.train(table, detector="knn", false_alarms=0.02).model, table)
    assert len(result.model.heads[1].scorer.features_used) <= 20
    assert result.after.overall.proved > 0.9


def test_the_same_seed_gives_the_same_result(plain, hardened):
    assert nidsmith.harden(plain, lab_table(), threat_model=THREAT).to_json() == hardened.to_json()


def test_new_rows_keep_the_main_head_and_replace_the_guards(hardened):
    again = nidsmith.harden(hardened.model, lab_table(3), threat_model=THREAT).model
    assert again.heads[0].scorer is hardened.model.heads[0].scorer
    assert [head.name for head in again.heads] == ["main", "guard"]
    assert again.was_fitted_on(again.encode(nidsmith.read_flows(lab_table()))).mean() > 0.7


def test_adversarial_training_alone_beats_the_searches_that_taught_it(plain, monkeypatch):
    monkeypatch.setattr(hardening, "guarded_groups", lambda *_: {})
    result = nidsmith.harden(plain, lab_table(), threat_model=THREAT)
    assert [head.name for head in result.model.heads] == ["main", "retrained"]
    assert result.after.overall.survived > 0.8


def test_a_detector_without_trees_has_no_proof_until_it_is_hardened():
    result = nidsmith.harden(
        nidsmith.train(lab_table(), detector="svm", false_alarms=0.02).model, lab_table(), threat_model=THREAT
    )
    assert result.before.overall.proved is None
    assert result.after.overall.proved > 0.8
    assert "not available" in repr(result)


def test_large_classes_are_sampled_and_the_audit_says_so(plain, monkeypatch):
    monkeypatch.setattr(auditing, "_ROWS", 100)
    result = nidsmith.audit(plain, lab_table(1), threat_model=THREAT)
    assert (result.per_class["scan"].rows, result.per_class["scan"].available_rows) == (100, 200)
    assert "random 100 rows" in result.notes[-1]


def test_attack_rows_alone_can_be_audited(plain):
    result = nidsmith.audit(plain, lab_table(1, benign=0), threat_model=THREAT)
    assert "unmeasured" in repr(result)
    assert any("benign" in note for note in result.notes)


def test_what_cannot_be_done_is_refused(plain):
    with pytest.raises(nidsmith.InputError, match="no attack rows"):
        nidsmith.audit(plain, lab_table(attacks=0))
    with pytest.raises(nidsmith.InputError, match="too few attack rows"):
        nidsmith.harden(plain, lab_table(attacks=1))
    with pytest.raises(nidsmith.InputError, match="most of its scan rows are missing"):
        nidsmith.harden(plain, lab_table().head(1520))
    with pytest.raises(nidsmith.InputError, match="class 'worm'"):
        nidsmith.harden(plain, lab_table(4).with_columns(pl.col("label").replace("scan", "worm")))


def test_saved_rows_evade_and_keep_frozen_cells_as_they_came(plain, tmp_path, nidsmith_command):
    model, data, saved, threat = (tmp_path / name for name in ("m.nids", "in.csv", "out.csv", "threat.toml"))
    table = lab_table(1).with_columns(pl.col("service").replace("dns", "never seen"))
    table.write_csv(data)
    nidsmith.save_model(plain, model)
    nidsmith.write_threat_model(THREAT, threat)
    status, output, _ = nidsmith_command(
        "audit", model, data, "--threat-model", threat, "--save-rows", saved, "--json"
    )
    rows = pl.read_csv(saved)
    assert (status, json.loads(output)["evasive_rows"], rows.schema) == (0, 200, table.schema)
    assert rows.drop("window").equals(table.tail(200).drop("window"))
    assert nidsmith.detect(model, saved).alerts == 0
    assert nidsmith_command("audit", model, data, "--save-rows", data)[0] == 2


def test_an_assumed_threat_model_is_written_but_never_over_edits(plain, tmp_path, nidsmith_command):
    model, data, out = (tmp_path / name for name in ("m.nids", "in.csv", "hard.nids"))
    lab_table(1).write_csv(data)
    nidsmith.save_model(plain, model)
    status, output, _ = nidsmith_command("harden", model, data, "--out", out)
    written = tmp_path / "hard.threat-model.toml"
    assert (status, "assumed" in output, 'packets = "20%"' in written.read_text()) == (0, True, True)
    written.write_text("edited")
    nidsmith.audit(out, data)
    assert written.read_text() == "edited"


def test_hostile_class_names_stay_text(plain):
    name = "[red]\x1b[2J<script>"
    table = lab_table(1).with_columns(pl.col("label").replace("scan", name))
    result = nidsmith.audit(replace(plain, classes=("benign", name)), table, threat_model=THREAT)
    assert "\x1b" not in repr(result)
    assert "<script>" not in result._repr_html_()


def test_the_clean_rate_of_a_sampled_table_is_that_of_evaluate():
    model = nidsmith.train(toy_table(sizes={"benign": 600, "flood": 100}), false_alarms=0.01).model
    flows = toy_flows(1, {"benign": 300, "flood": 3000, "scan": 1, "quiet": 300})
    attacks = pl.when(pl.col("class") != "benign").then(pl.lit("flood")).otherwise("class").alias("class")
    sample = sample_stream([replace(flows, tags=flows.tags.with_columns(attacks))], 0, attack_rows=200)
    found = nidsmith.evaluate(model, sample).scores.metrics.detection_rate.value
    assert 0.85 < found < 0.95 and nidsmith.audit(model, sample).overall.clean == pytest.approx(found)


def test_a_model_keeps_its_threat_model_and_each_proved_figure_says_what_it_assumes(hardened, tmp_path):
    nidsmith.save_model(hardened.model, tmp_path / "m.nids")
    result = nidsmith.audit(tmp_path / "m.nids", lab_table(2))
    assert result.threat_model == THREAT
    assert result.assumption == "Assumed fixed: reply and service. Splitting a flow is outside the proof."
    assert all(result.assumption in " ".join(repr(each).split()) for each in (result, hardened))
    older = nidsmith.audit(replace(hardened.model, threat_model=None), lab_table(2))
    assert any("too old" in note for note in older.notes)


def test_a_guard_that_cannot_withstand_an_owner_still_holds_on_any_port():
    """Every beacon uses port 8080, and each of many tools has its own narrow range of replies."""
    random, attack = np.random.default_rng(0), np.repeat([False, True], [4000, 600])
    tool = random.integers(1, 7, len(attack))
    table = pl.DataFrame(
        {
            "dst_port": np.where(attack, 8080, random.choice([53, 80, 443], len(attack))),
            "sent": random.integers(100, 900, len(attack)),
            "reply": np.where(attack, 10_000 * tool + random.integers(5, size=len(attack)), 0),
            "label": np.where(attack, "Beacon", "benign"),
        }
    ).with_columns(pl.col("reply") + ~attack * random.integers(80_000, size=len(attack)))
    owner = Allowance(free=("dst_port",), grow={"reply": np.inf}, shrink={"reply": np.inf}, roles=("owner",))
    threat = ThreatModel(allow=(Allowance(grow={"sent": "100%"}), owner))
    plain = nidsmith.train(table, false_alarms=0.01).model
    result = nidsmith.harden(plain, table, threat_model=threat)
    moved = table.filter(attack).with_columns(dst_port=443)
    assert nidsmith.detect(plain, moved).alerts < 0.5 * len(moved)
    assert nidsmith.detect(result.model, moved).alerts > 0.95 * len(moved)
    assert (result.after.per_class["Beacon"].role, result.after.overall.proved) == ("owner", 0)
