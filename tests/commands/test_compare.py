import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from tables import toy_table

import nidsmith
from nidsmith.commands.demo import write_sample
from nidsmith.pipeline.comparison import study

# The scans overlap with benign rows, so that methods differ.
TABLE = toy_table(sizes={"benign": 400, "flood": 60, "scan": 40}).with_columns(
    pl.col("seconds") + pl.col("size") / 20
)
STUMP = {"name": "tree", "max_depth": 1}
GRID = {"detector": [STUMP, "tree"], "augment": ["none", "smote"], "seed": [0, 1, 2], "false_alarms": 0.05}


@pytest.fixture(scope="module")
def compared():
    return nidsmith.compare(TABLE, **GRID)


def test_a_run_gives_what_train_gives(compared):
    assert compared.to_frame().height == compared.runs == 12
    for augment, amount in (("none", None), ("smote", 4)):
        row = compared.table.filter(detector="tree", augment=augment, seed=1).row(0, named=True)
        options = {"augment": augment, "amount": amount, "seed": 1, "false_alarms": 0.05, "split": "random"}
        metrics = nidsmith.train(TABLE, detector="tree", **options).scores.metrics
        assert (row["macro_f1"], row["roc_auc"]) == (metrics.macro_f1.value, metrics.roc_auc)


def test_differences_are_paired_by_seed(compared):
    (found,) = (d for d in compared.differences if d.option == "augment" and d.options["detector"] == "tree")
    smote, none = (
        compared.table.filter(detector="tree", augment=name)["macro_f1"] for name in ("smote", "none")
    )
    gain = found.figures["macro_f1"]
    assert (gain.low, gain.high) == pytest.approx(tuple(stats.ttest_rel(smote, none).confidence_interval()))
    assert len(compared.differences) == 4


def test_an_interrupted_comparison_goes_on_where_it_stopped(compared, tmp_path, monkeypatch):
    measure = study._measure

    def interrupted(shared, run):
        if run.options.seed == 2:
            raise KeyboardInterrupt
        return measure(shared, run)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(study, "_measure", interrupted)
        nidsmith.compare(TABLE, tmp_path, **GRID)
    finished = pl.read_csv(tmp_path / "results.csv").height
    resumed = nidsmith.compare(TABLE, tmp_path, **GRID)
    assert 0 < finished == resumed.resumed <= 8
    assert resumed.table.equals(compared.table)
    assert pl.read_csv(tmp_path / "results.csv").height == 12
    assert (tmp_path / "report.html").read_text().count("<img") >= 3


def test_other_rows_or_settings_are_not_taken_for_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(nidsmith.commands.compare.Comparison, "write_report", lambda *arguments: None)
    calls = [(TABLE, 1), (TABLE, 1), (TABLE, 2), (TABLE[1:], 1)]
    found = [
        nidsmith.compare(table, tmp_path, detector=LogisticRegression(C=c)).resumed for table, c in calls
    ]
    assert found == [0, 1, 0, 0]


def test_each_label_is_left_out_of_training_and_tested_whole():
    table = nidsmith.compare(TABLE, detector="tree", leave_out="each", false_alarms=[0.05, 0.2]).table
    assert table["leave_out"].to_list() == ["flood", "flood", "scan", "scan"]
    assert table["test_rows"].to_list() == [140, 140, 120, 120]
    assert table["training_rows"].to_list() == [352, 352, 368, 368]
    assert table["f1:flood"][0] == 0


def test_the_command_reads_a_grid_and_test_rows(nidsmith_command, tmp_path):
    TABLE.write_csv(tmp_path / "a.csv")
    toy_table(1).write_csv(tmp_path / "b.csv")
    grid = 'detector = ["tree", {name = "tree", max_depth = -1}]\nkeep-rows = ["", {scan = 5}]\nseed = [7]'
    (tmp_path / "grid.toml").write_text(grid)
    files = "--config", tmp_path / "grid.toml", "--test", tmp_path / "b.csv", "--out", tmp_path / "out"
    status, output, _ = nidsmith_command("compare", tmp_path / "a.csv", *files, "--seed", 3, "--json")
    assert not status and "2 runs failed" in json.loads(output)["notes"][-1]
    passed = pl.read_csv(tmp_path / "out" / "results.csv").filter(pl.col("error").is_null())
    assert passed.select("seed", "training_rows", "test_rows").rows() == [(3, 500, 1460), (3, 465, 1460)]


def test_a_cluster_gives_the_same_figures(compared):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1"
    ) as cluster:
        found = nidsmith.compare(TABLE, **GRID | {"seed": 0}, scheduler=cluster.scheduler_address)
    assert np.array_equal(found.table["macro_f1"], compared.table.filter(seed=0)["macro_f1"])


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"detectors": ["tree"]}, "no option 'detectors'"),
        ({"detector": ["tree", "oak"]}, "no detector 'oak'"),
        ({"seed": []}, "0 values"),
        ({"seed": ["one"]}, "seed.*integer"),
        ({"amount": [-1]}, "above 0"),
        ({"leave_out": "worm"}, "flood and scan"),
        ({"split": "time"}, "needs times"),
        ({"seed": range(200), "false_alarms": np.linspace(0.01, 0.1, 60)}, "12,000 runs"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(nidsmith.InputError, match=message):
        nidsmith.compare(TABLE, config=grid)


def test_shared_work_changes_no_figure_on_a_known_meter(tmp_path):
    flows = write_sample(tmp_path, size=400).flows
    options = {"detector": {"name": "boost", "rounds": 5}, "amount": 1, "false_alarms": 0.05}
    shared = nidsmith.compare(flows, augment=["none", "oversample"], **options).table
    alone = nidsmith.train(flows, augment="oversample", split="time", **options).scores.metrics
    assert (shared["macro_f1"][1], shared["pr_auc"][1]) == (alone.macro_f1.value, alone.pr_auc)
