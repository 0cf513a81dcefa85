"""ONNX Runtime must decide as `detect` does."""

import json
from dataclasses import replace

import numpy as np
import onnx
import polars as pl
import pytest
from model.mutations import SAVED_MODELS
from tables import toy_table

import nidsmith
from nidsmith.features.memory import Memory
from nidsmith.model.episode_part import EpisodeNamer, EpisodePart
from nidsmith.model.trees.importing import Tree, assemble
from nidsmith.schema.schema import Schema

onnxruntime = pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")
SAVED = {path.stem: path for path in SAVED_MODELS if path.parent.name == "format-1"}


def run_onnx(path, features):
    session = onnxruntime.InferenceSession(path)
    feed = {}
    for each in session.get_inputs():
        column = features[each.name.removeprefix("input/")]
        is_text = each.type == "tensor(string)"
        feed[each.name] = (
            column.cast(pl.String).fill_null("") if is_text else column.cast(pl.Float32)
        ).to_numpy()
    return dict(zip(("alert", "score", "class"), session.run(["alert", "score", "class"], feed), strict=True))


def assert_same_verdicts(model, flows, path):
    nidsmith.export(model, path)
    onnx.checker.check_model(path, full_check=True)
    found, expected = run_onnx(path, flows.features), model.judge(model.encode(flows))
    assert found["alert"].tolist() == expected.alert.tolist()
    assert found["class"].tolist() == [model.verdict_names[label] for label in expected.labels]
    np.testing.assert_allclose(found["score"], model.scores(expected.margin), atol=1e-6)
    return found


def odd_flows():
    """The saved models' rows, many times over, with cells swapped, missing, infinite or never seen."""
    flows, random = nidsmith.read_flows(SAVED["boost"].with_name("rows.csv")), np.random.default_rng(0)
    columns = {}
    for column in flows.features:
        odd = [None, np.nan, np.inf, -np.inf, 0.0, -1.0] if column.dtype.is_numeric() else [None, "new", ""]
        values = pl.Series([*column.to_list(), *odd], strict=False)
        columns[column.name] = values.gather(random.integers(len(values), size=3000))
    return replace(flows, features=pl.DataFrame(columns))


@pytest.mark.parametrize("kind", ["boost", "forest", "tree", "hardened", "novelty"])
@pytest.mark.parametrize("margins", [False, True])
def test_saved_models_give_the_same_verdicts(kind, margins, tmp_path):
    model = nidsmith.load_model(SAVED[kind])
    if margins:
        model = replace(model, class_margins=tuple(3.0 / n for n in range(1, len(model.classes))))
    assert 0 < assert_same_verdicts(model, odd_flows(), tmp_path / "m.onnx")["alert"].mean() < 1


def test_alerts_of_a_novelty_head_alone_are_unknown(tmp_path):
    boost, novelty = (nidsmith.load_model(SAVED[kind]) for kind in ("boost", "novelty"))
    both = replace(boost, heads=(*boost.heads, *novelty.heads))
    assert set(assert_same_verdicts(both, odd_flows(), tmp_path / "m.onnx")["class"]) == set(
        both.verdict_names
    )


@pytest.mark.parametrize("kind", ["boost", "forest"])
def test_a_head_skips_the_kinds_of_row_that_it_never_saw(kind, tmp_path):
    model, flows = nidsmith.load_model(SAVED[kind]), odd_flows()
    skipping = replace(model, heads=(model.heads[0].abstaining_without(1),))
    alerts = assert_same_verdicts(skipping, flows, tmp_path / "m.onnx")["alert"]
    assert 0 < alerts.sum() < model.judge(model.encode(flows)).alert.sum()


def with_episodes():
    """The forest's three outputs name the alerts of two more heads."""
    boost, novelty, forest = (nidsmith.load_model(SAVED[kind]) for kind in ("boost", "novelty", "forest"))
    heads = [replace(m.heads[0], name=name, role="episode") for name, m in (("a", novelty), ("b", forest))]
    namer = EpisodeNamer(forest.heads[0].scorer, {"a": ("Beacon", "Upload"), "b": ("Flood",)})
    memory = Memory(np.array([0x1122334455667788], np.uint64), np.ones((1, 3), np.float32))
    classes = (*boost.classes, *namer.classes)
    return replace(boost, heads=(*boost.heads, *heads), classes=classes, episodes=EpisodePart(memory, namer))


def test_episode_heads_name_their_own_alerts(tmp_path):
    model, path = with_episodes(), tmp_path / "m.onnx"
    assert {"Beacon", "flood", "scan"} < set(assert_same_verdicts(model, odd_flows(), path)["class"])
    silent = replace(model, heads=(replace(model.heads[0], threshold=99.0), *model.heads[1:]))
    assert {"Beacon", "Flood", "Upload"} < set(assert_same_verdicts(silent, odd_flows(), path)["class"])


def test_a_model_with_context_says_what_it_needs_and_keeps_its_memory(tmp_path):
    model, names = with_episodes(), ("conn_seconds", "channel_flows_10m", "familiarity", "service")
    features = (replace(each, name=name) for each, name in zip(model.schema.features, names, strict=True))
    result = nidsmith.export(
        replace(model, schema=Schema("connection", tuple(features))), tmp_path / "m.onnx"
    )
    assert result.inputs["channel_flows_10m"] == "float32: from the context"
    assert len(result.notes) == 3 and onnx.load(tmp_path / "m.onnx").doc_string == " ".join(result.notes)
    assert model.memory.keys.tobytes() not in (tmp_path / "m.onnx").read_bytes()


def test_trees_of_one_leaf_and_features_named_as_outputs(tmp_path):
    table = toy_table(sizes={"benign": 300, "flood": 60}).rename({"packets": "score"})
    model, flows = nidsmith.train(table, detector="tree", false_alarms=0.02).model, nidsmith.read_flows(table)
    assert assert_same_verdicts(model, flows, tmp_path / "m.onnx")["alert"].any()
    leaf = Tree(*np.full((3, 1), -1), np.zeros(1), np.zeros(1, bool), np.full((1, 1), 50.0))
    stumps = replace(model, heads=(replace(model.heads[0], scorer=assemble([leaf, leaf]), threshold=99.0),))
    assert assert_same_verdicts(stumps, flows, tmp_path / "m.onnx")["alert"].all()


def test_the_command_names_the_inputs_and_keeps_no_trace_of_the_rows(nidsmith_command, tmp_path):
    status, output, _ = nidsmith_command("export", SAVED["boost"], "--out", tmp_path / "m.onnx", "--json")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert status == 0
    assert json.loads(output)["inputs"] == {each.name: each.doc_string for each in graph.input}
    assert nidsmith.load_model(SAVED["boost"]).fitted_keys[:1].tobytes() not in graph.SerializeToString()


def test_refusals_name_the_remedy(nidsmith_command, tmp_path, monkeypatch):
    def error(model, out=tmp_path / "m.onnx"):
        status, _, text = nidsmith_command("export", model, "--out", out)
        assert status == 2 and not (tmp_path / "m.onnx").exists()
        return " ".join(text.split())

    assert "--detector boost" in error(SAVED["knn"])
    (tmp_path / "own.nids").write_bytes(SAVED["tree"].read_bytes())
    assert "also an input" in error(tmp_path / "own.nids", tmp_path / "own.nids")
    monkeypatch.setattr("nidsmith.commands.export.find_spec", lambda name: None)
    assert "'onnx' extra" in error(SAVED["boost"])
