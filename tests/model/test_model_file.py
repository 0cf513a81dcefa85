import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from model.mutations import SAVED_MODELS, try_mutations

import nidsmith
from nidsmith.errors import ModelFileError
from nidsmith.model.file import MODEL_FILE, load_model
from nidsmith.model.settings import DETECTORS

BOOST = next(path for path in SAVED_MODELS if path.stem == "boost")


def test_every_kind_has_a_saved_model():
    assert {path.stem for path in SAVED_MODELS} >= {*DETECTORS, "hardened", "novelty"}


@pytest.mark.parametrize("path", SAVED_MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_models_saved_by_earlier_releases_score_as_they_did(path):
    expected = pl.DataFrame(json.loads(path.with_suffix(".json").read_text()))
    found = nidsmith.detect(path, path.with_name("rows.csv"), all_rows=True).table
    assert found["class"].to_list() == expected["class"].to_list()
    assert found["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-4)
    assert nidsmith.evaluate(path, path.with_name("rows.csv")).scores.overlap.rows == expected["fitted"].sum()


def test_a_saved_model_without_labels_scores_as_it_did():
    folder = BOOST.parents[1] / "format-2" / "episodes"
    expected = json.loads((folder / "scores.json").read_text())
    found = nidsmith.detect(folder / "model.nids", folder / "conn.log", all_rows=True).table
    assert found["class"].to_list() == expected["class"] and found["alert"].sum() > 20
    assert found["score"].to_list() == pytest.approx(expected["score"], abs=1e-4)


def test_mutated_files_are_refused_or_harmless(tmp_path):
    outcomes = try_mutations(600, tmp_path)
    assert outcomes["forged", "refused"] > 200
    assert outcomes["damaged_bytes", "opened"] < 5


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    newer = tmp_path / "newer.nids"
    newer.write_bytes(BOOST.read_bytes().replace(rb"format_version\":1", rb"format_version\":9"))
    with pytest.raises(ModelFileError, match=r"format 9.*upgrade"):
        load_model(newer)


@pytest.mark.parametrize(("array", "value"), [("left", 10**6), ("left", -1), ("feature", 4), ("bounds", 1)])
def test_tree_indices_are_checked(tmp_path, array, value):
    manifest, arrays = MODEL_FILE.unpack(BOOST)
    arrays[f"head0.{array}"] = np.concatenate([[value], arrays[f"head0.{array}"][1:]]).astype(np.int32)
    (tmp_path / "bad.nids").write_bytes(MODEL_FILE.pack(manifest, arrays))
    with pytest.raises(ModelFileError, match=r"damaged.*tree"):
        load_model(tmp_path / "bad.nids")


def test_scoring_trees_imports_no_training_library():
    program = (
        "import sys, nidsmith; nidsmith.detect(*sys.argv[1:]);"
        "print([name for name in ('jax', 'sklearn', 'lightgbm', 'matplotlib') if name in sys.modules])"
    )
    command = [sys.executable, "-c", program, BOOST, BOOST.with_name("rows.csv")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"
