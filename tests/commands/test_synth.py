"""`synth`: saving the fitted method, its settings, and the input's headings."""

import json
import subprocess
import sys

import polars as pl
import pytest
from model.mutations import SAVED_MODELS
from tables import toy_table

import nidsmith
from nidsmith.synthesis.file import SYNTHESIZER_FILE

TABLE = toy_table(sizes={"benign": 40, "flood": 40})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("flows.csv")
    return tmp_path


def test_a_saved_method_gives_the_rows_of_synth_without_the_data(folder, nidsmith_command):
    first = nidsmith.synth("flows.csv", "flood", 30, "first.csv", save="kept", quality=False, seed=3)
    (folder / "flows.csv").unlink()
    assert "kept holds every real value" in first.notes[-1]
    assert nidsmith.load_synthesizer("kept").sample(30, seed=3).equals(first.table)
    assert nidsmith.load_synthesizer("kept").sample(0).columns == TABLE.columns
    assert nidsmith_command("synth", "kept", "--rows", 30, "--seed", 3, "--out", "again.csv")[0] == 0
    assert (folder / "again.csv").read_bytes() == (folder / "first.csv").read_bytes()


def test_a_gan_takes_its_settings_from_a_config_file_and_is_sampled_without_jax(folder, nidsmith_command):
    settings = {"name": "wgan", "steps": 2, "noise": 5, "generator_widths": [7], "segments": 1}
    (folder / "config.json").write_text(json.dumps({"method": settings, "class": "flood", "quality": False}))
    assert nidsmith_command("synth", "flows.csv", "--config", "config.json", "--save", "kept")[0] == 0
    manifest, arrays = SYNTHESIZER_FILE.unpack("kept")
    assert manifest["method"].items() >= settings.items() and arrays["weights0"].shape == (1, 5, 7)
    program = (
        "import sys, nidsmith; print(len(nidsmith.load_synthesizer('kept').sample(9)), 'jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"9 False\n"


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"name": "gan", "epochs": 3}, "gan has no setting 'epochs'. It has steps"),
        ({"name": "gan", "repair": False}, "no setting 'repair'"),
        ({"name": "trees", "steps": 3}, "It has none"),
        ({"name": "ctgan", "steps": 0}, "steps is 0, but must be from 1"),
        ({"name": "cgan", "learning_rate": float("nan")}, "learning_rate is nan"),
        ({"name": "wgan", "critic_widths": [10**30]}, "critic_widths is"),
        ({"name": "wgan", "steps": "many"}, "steps: Input should be a valid integer"),
        ({"steps": 3}, "needs the key 'name'"),
    ],
)
def test_bad_settings_are_refused_before_any_reading(method, message):
    with pytest.raises(nidsmith.InputError, match=message):
        nidsmith.synth("absent.csv", "flood", 5, method=method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flows.csv", "--class", "flood", "--save", "flows.csv"], "also an input"),
        (
            ["flows.csv", "--class", "flood", "--rows", 5, "--out", "a.csv", "--save", "a.csv"],
            "the same file",
        ),
        (["flows.csv", "--class", "flood", "--rows", 5], "Give --rows and --out"),
        (["flows.csv", "--rows", 5, "--out", "a.csv"], "--class is missing. Choose one of the classes"),
        (["kept", "--class", "benign", "--rows", 5, "--out", "a.csv"], "kept makes flood rows"),
        (["cut", "--rows", 5, "--out", "a.csv"], "cut is damaged"),
        ([SAVED_MODELS[0], "--rows", 5, "--out", "a.csv"], "is no nidsmith synthesizer"),
    ],
)
def test_bad_usage_names_the_cause(folder, nidsmith_command, arguments, message):
    nidsmith.synth("flows.csv", "flood", save="kept", method="oversample", quality=False)
    (folder / "cut").write_bytes((folder / "kept").read_bytes()[:-9])
    status, _, error = nidsmith_command("synth", *arguments)
    assert status == 2 and message in " ".join(error.split())


@pytest.mark.parametrize(
    "header",
    [
        " packets, seconds,size , service, Label",
        '"packets, sent", seconds, size,  service, label',
        " packets, packets,size,service, label",
        ",seconds,size,service,label",
        "packets,\u00a0seconds,Size,service,label ",
    ],
)
def test_headings_come_back_exactly(folder, header):
    (folder / "flows.csv").write_text(f"{header}\n{TABLE.write_csv(include_header=False)}", encoding="utf-8")
    nidsmith.synth("flows.csv", "flood", 3, "made.csv", method="oversample", save="kept", quality=False)
    nidsmith.synth("kept", rows=3, out="later.csv")
    assert {(folder / name).read_text("utf-8").split("\n")[0] for name in ("made.csv", "later.csv")} == {
        header
    }


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_a_frame_keeps_its_headings_in_every_format(folder, suffix):
    table = TABLE.rename(lambda name: f" {name} ")
    made = nidsmith.synth(table, "flood", 3, f"made.{suffix}", method="oversample", quality=False)
    read = pl.read_parquet if suffix == "parquet" else pl.read_ndjson
    assert made.table.columns == read(f"made.{suffix}").columns == table.columns
