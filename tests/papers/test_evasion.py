import json
import re
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import nidsmith
from nidsmith.papers.evasion.attack import Attack
from nidsmith.papers.evasion.preparation import prepare
from nidsmith.papers.finding import read_nsl_kdd
from nidsmith.report.document import Bars
from nidsmith.report.rendering.charts import to_svg


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("evasion")


@pytest.fixture(scope="module")
def result(datasets, out):
    return nidsmith.reproduce(
        "evasion", datasets, out, seeds=0, epochs=12, methods="smote", optimizers="adam"
    )


def test_every_table_and_chart_is_in_the_report(result, out):
    page = (out / "report.html").read_text()
    assert {int(number) for number in re.findall(r"Table (\d+)\. ", page)} == set(range(1, 26))
    assert {int(number) for number in re.findall(r"Figure (\d+)\. ", page)} == {5, 38, 39, 40}
    assert "Table 25. DoS in sum" in str(result)
    assert json.loads((out / "report.json").read_text())["published"]["rows"] == 62987


def test_the_panels_of_a_figure_share_one_scale(result):
    blocks = [block for section in result.document().sections for block in section.blocks]
    panels = [block for block in blocks if isinstance(block, Bars) and "Figure 40" in block.title]
    assert len(panels) == 3 and all(b">1.0</text>" in to_svg(panel) for panel in panels)
    assert b">1.0</text>" in to_svg(replace(panels[0], groups=["low"], series={"Original": [0.1]}))


def test_preprocessing_drops_by_rule_and_counts_training_rows_in_test_files(result):
    steps = result.preprocessing
    assert steps.dropped["srv_serror_rate"] == "correlation 1.000 with serror_rate"
    assert {"service", "num_outbound_cmds"} <= steps.dropped.keys()
    assert "serror_rate" in steps.features
    assert steps.seen == {"kdd_test": 0.75, "KDDTest+": 0}


@pytest.mark.parametrize("detector", ["mlp", "forest"])
def test_the_gan_hides_what_shows_in_a_free_feature(result, detector):
    before, after = (result.evasion(detector, "DoS", traffic, "KDDTest+") for traffic in ("original", "adam"))
    assert before.called_normal.mean < 0.1
    assert after.called_normal.mean > 0.7
    assert sum(after.called) == 40
    assert after.evasion_increase.mean == pytest.approx(
        1 - after.detection_rate.mean / before.detection_rate.mean
    )


def test_the_gan_cannot_hide_what_shows_in_a_functional_feature(result):
    for traffic in ("adam", "saturated"):
        assert result.evasion("forest", "Probe", traffic, "KDDTest+").called_normal.mean < 0.1


def test_retraining_and_remedies_are_scored_on_each_test_file(result):
    assert result.retrained["knn"].keys() == {"kdd_test", "KDDTest+"}
    assert {evasion.stage for evasion in result.evasions} == {"plain", "replayed", "fresh"}
    assert list(result.rare_classes) == ["no remedy", "class weights", "smote", "the paper's GAN"]
    assert result.rare_classes["smote"].at_budget["KDDTest+"].classes["U2R"].detected.mean > 0.9


def test_adjusted_rows_keep_functional_features_and_whole_values(datasets):
    data, _ = prepare(*read_nsl_kdd(datasets))
    attack, names = Attack.named("DoS", data.encoding, retain=True), data.encoding.schema.names
    rows = attack.among(data.gan_half).rows
    changed = attack.settle(rows, np.random.default_rng(0).uniform(-0.5, 1.5, rows.shape))
    moved = {name for name, differs in zip(names, (changed != rows).any(axis=0), strict=True) if differs}
    assert moved == {"dst_host_count", "is_guest_login", "root_shell"}
    assert changed.min() == 0 and changed.max() == 1
    values = data.encoding.scaling.backward(changed)[:, [names.index(name) for name in moved]]
    assert values == pytest.approx(values.round(), abs=1e-4)
    assert not Attack.named("DoS", data.encoding, retain=False).retained.any()


def test_restoring_afterwards_frees_the_generator_but_not_its_rows(datasets):
    data, _ = prepare(*read_nsl_kdd(datasets))
    rows, seen = data.gan_half.rows[:5], []
    generator = SimpleNamespace(generate=lambda limited, random: seen.append(limited) or limited[:, 2])
    attacks = [Attack.named("Probe", data.encoding, True, after) for after in (False, True)]
    held, restored = (attack.perturb(generator, rows, None) for attack in attacks)
    assert (held == restored).all() and (held == rows)[:, attacks[0].retained].all()
    assert [(limited[:, 2] == 1).all() for limited in seen] == [False, True]


def test_a_json_config_drives_the_command(nidsmith_command, datasets, tmp_path):
    config = {"detector": "RF", "attack_class": "dos", "epochs": 1, "batch_size": 32, "optimizer": "ADAM"}
    path = tmp_path / "config.json"
    path.write_text(json.dumps(config | {"retain": False, "seeds": [3], "methods": ["oversample"]}))
    status, output, _ = nidsmith_command(
        "reproduce", "evasion", "--data", datasets, "--config", path, "--out", tmp_path / "out", "--json"
    )
    found = json.loads(output)
    assert status == 0
    assert (found["settings"]["retain"], found["settings"]["seeds"]) == (False, [3])
    assert {(each["detector"], each["attack"]) for each in found["evasions"]} == {("forest", "DoS")}


def test_the_files_are_found_from_a_folder_a_zip_or_one_of_them(datasets, tmp_path):
    folder = datasets / "nsl-kdd"
    with zipfile.ZipFile(tmp_path / "kdd.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, f"inner/{path.name}")
    for data in (folder, tmp_path / "kdd.zip", folder / "KDDTrain+.txt", folder / "KDDTest+.txt"):
        train, tests = read_nsl_kdd(data)
        assert (len(train), list(tests)) == (1200, ["kdd_test", "KDDTest+"])


def test_missing_files_and_classes_are_named(datasets, tmp_path):
    shutil.copy(datasets / "nsl-kdd" / "KDDTrain+.txt", tmp_path)
    with pytest.raises(nidsmith.InputError, match=r"Found no KDDTest\+"):
        nidsmith.reproduce("evasion", tmp_path)
    (tmp_path / "KDDTest+.txt").write_text(
        "".join((tmp_path / "KDDTrain+.txt").read_text().splitlines(True)[:6])
    )
    with pytest.raises(nidsmith.InputError, match=r"has the classes \['DoS', 'Normal'\]"):
        nidsmith.reproduce("evasion", tmp_path)


def test_the_real_files_give_the_papers_features_and_counts(real_data, result):
    _, steps = prepare(*read_nsl_kdd(real_data))
    printed = result.published["detectors"]["forest"]["confusion"]
    assert len(steps.features) == 31
    assert list(steps.rows["Detector's half"].values()) == [sum(row) for row in printed]
    assert steps.rows["kdd_test"]["DoS"] == sum(
        result.published["attacks"]["DoS"]["detectors"]["knn"]["called"]["sgd"]
    )
