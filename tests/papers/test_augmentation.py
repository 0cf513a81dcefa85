import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from capture.test_cluster import cluster  # noqa: F401
from sklearn.feature_selection import chi2
from sklearn.preprocessing import minmax_scale

import nidsmith
from nidsmith.papers.augmentation.closeness import compare
from nidsmith.papers.augmentation.preparation import prepare, top_features
from nidsmith.papers.augmentation.trial import Division
from nidsmith.papers.finding import read_cic_ids2017
from nidsmith.synthesis.generators.segments import find_segments, with_strays_apart
from nidsmith.table.flows import concat
from nidsmith.table.keys import row_keys

QUICK = {"methods": ["smote"], "multiples": [2], "seeds": [0, 1]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("augmentation")


@pytest.fixture(scope="module")
def result(datasets, out):
    return nidsmith.reproduce("augmentation", datasets, out, methods="gan", multiples=[4, 9], seeds=0)


@pytest.fixture(scope="module")
def flows(datasets):
    return read_cic_ids2017(datasets)


def test_every_table_and_figure_is_in_the_report(result, out):
    page = (out / "report.html").read_text()
    assert {int(number) for number in re.findall(r"Table (\d+)\. ", page)} == set(range(1, 9))
    assert "Figure 2. " in page and "Section 3.6.3" in page
    assert re.search(r"gan x4 +0.98/0.99/0.98 +[\d./]+ *\n", str(result))
    assert json.loads((out / "report.json").read_text())["dataset"]["extent"] == "subset"


def test_cleaning_and_grouping(result):
    assert result.dataset.rows_dropped == 2
    assert result.dataset.classes == {"Benign": 499, "Botnet": 99, "DoS": 55}
    assert result.dataset.grouping["Heartbleed"] == "DoS"


def test_only_the_held_out_protocol_tests_on_benign_rows(result):
    own, held_out = (protocol.methods["gan"] for protocol in result.protocols.values())
    assert (sum(own.segments), sum(held_out.segments)) == (99, 79)
    assert own.multiples[4].on_real.benign_rows == 0
    assert sum(own.multiples[9].on_generated.classes["Botnet"].called.values()) == 99 * 9 // 5
    assert held_out.multiples[4].on_real.benign_rows == 100
    assert held_out.multiples[4].on_generated is None
    assert held_out.multiples[4].on_real.classes["Botnet"].f1.mean > 0.9


def test_generated_rows_join_the_real_ones_only_where_test_rows_are_held_out(result):
    own, held_out = (protocol.methods["gan"] for protocol in result.protocols.values())
    assert not own.added and list(held_out.added) == [4, 9]
    assert held_out.added[4].classes["Botnet"].recall.mean == 1 and held_out.added[4].benign_rows == 100
    assert "real + gan x9" in str(result)


def test_stray_rows_leave_the_segment_whose_range_they_would_stretch():
    seconds = np.random.default_rng(0).normal(1, 0.01, 200)
    rows = np.column_stack([np.repeat([80, 8080], 100), np.full(200, 3), seconds])
    rows[[5, 150, 151], 1:] = 40, 60
    segments = with_strays_apart(rows, find_segments(rows, [0], 7, None))
    assert [len(part) for part in segments] == [99, 98, 3]
    assert [np.ptp(rows[part, 2]) < 0.1 for part in segments] == [True] * 3


def test_no_held_out_row_or_copy_of_one_teaches_the_gan(flows, result):
    data, _ = prepare(concat([flows, flows]), [0], result.published)
    division, keys = Division.of(data, "held out", 0), row_keys(data.examples.rows)
    assert division.judging.any()
    assert not np.isin(keys[division.test], keys[division.teaching | ~division.test]).any()


def test_the_extent_follows_the_papers_counts(flows, result):
    def extent(benign):
        classes = {"Benign": benign, "Botnet": 99, "DoS": 55}
        return prepare(flows, [0], result.published | {"classes": classes})[1].extent

    assert [extent(499), extent(5000), extent(300)] == ["full", "subset", "other"]


def test_features_rank_as_in_scikit_learn(flows, result):
    examples = prepare(flows, [0], result.published)[0].examples
    training = np.arange(len(examples)) % 3 > 0
    scores = np.nan_to_num(chi2(minmax_scale(examples.rows[training]), examples.labels[training])[0])
    expected = tuple(examples.schema.names[place] for place in np.argsort(-scores)[:9])
    assert top_features(examples, training)[:9] == expected


def test_pairing_by_rank_sees_the_distribution_and_not_the_order():
    values = np.random.default_rng(0).lognormal(0, 2, 500)
    found = compare(values, 2 * values[::-1], 0)
    assert found.by_rank.mean == pytest.approx(1)
    assert found.at_random.mean < 0.5
    assert (found.real_sums[-1], found.generated_sums[-1]) == pytest.approx((values.sum(), 2 * values.sum()))


def test_a_zip_beside_its_unpacked_files_is_read_once(datasets, tmp_path):
    day = shutil.copy(datasets / "cic-ids2017" / "subset.csv", tmp_path / "Friday-Morning.pcap_ISCX.csv")
    with zipfile.ZipFile(tmp_path / "MachineLearningCSV.zip", "w") as archive:
        archive.write(day, f"MachineLearningCVE/{day.name}")
    for data in (tmp_path, tmp_path / "MachineLearningCSV.zip", day, datasets / "cic-ids2017"):
        assert len(read_cic_ids2017(data)) == 655


def test_a_cluster_gives_the_same_report(cluster, datasets):  # noqa: F811
    here, there = (
        nidsmith.reproduce("augmentation", datasets, scheduler=s, **QUICK) for s in (None, cluster[0])
    )
    assert here.to_json() == there.to_json()


def test_a_table_without_botnet_rows_is_refused(flows):
    with pytest.raises(nidsmith.InputError, match="0 distinct Botnet rows"):
        nidsmith.reproduce("augmentation", flows.take(~flows.is_class("Botnet")), **QUICK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detection"], "no paper 'detection'"),
        (["augmentation", "--epochs", "3"], "no setting 'epochs'"),
        (["augmentation", "--method", "vae"], "must be one or more of"),
        (["augmentation", "--multiple", "0"], "multiples has 0"),
        (["evasion", "--seed", "-1"], "seeds has -1"),
        (["augmentation", "--data", "nsl-kdd/KDDTest+.txt"], "lacks the feature"),
        (["evasion", "--data", "cic-ids2017"], "Found no KDDTrain+"),
        (["evasion", "--out", "other.csv"], "Cannot write into other.csv"),
    ],
)
def test_bad_usage_is_refused_before_any_work(
    nidsmith_command, datasets, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(datasets)
    status, _, error = nidsmith_command("reproduce", "--data", ".", "--out", tmp_path, *arguments)
    assert status == 2
    assert message in error
