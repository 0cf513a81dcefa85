import json
import subprocess
import sys

import pytest
from tables import toy_table

import nidsmith
from nidsmith.cli.main import COMMANDS


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("files"), toy_table(sizes={"benign": 200, "flood": 50})
    table.write_csv(folder / "flows.csv")
    table.filter(label="flood").write_csv(folder / "attacks.csv")
    table.drop("size").write_csv(folder / "narrow.csv")
    table.drop("label").write_csv(folder / "unlabelled.csv")
    table[:0].write_csv(folder / "header.csv")
    (folder / "empty.csv").touch()
    (folder / "typo.toml").write_text("false_alarm = 0.1")
    (folder / "settings.toml").write_text('false-alarms = 0.05\ndetector = "tree"\nseed = 3')
    nidsmith.train(table, folder / "model.nids")
    return folder


@pytest.fixture(autouse=True)
def among_the_files(files, monkeypatch):
    monkeypatch.chdir(files)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_a_function(nidsmith_command, name):
    status, output, _ = nidsmith_command(name, "--help")
    assert status == 0 and f"nidsmith {name}" in output.split("Example")[1]
    assert getattr(nidsmith, name).__doc__


def test_help_imports_nothing_heavy():
    program = "import sys, nidsmith.cli.main; print({'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train attacks.csv --out new.nids", "no benign rows"),
        ("train empty.csv --out new.nids", "empty"),
        ("train header.csv --out new.nids", "no rows below its header"),
        ("train unlabelled.csv --out new.nids", "--label"),
        ("train absent.csv --out new.nids", "absent.csv"),
        ("train flows.csv --out new.nids --false-alarms 5", "between 0 and 1"),
        ("train flows.csv --out new.nids --detector oracle", "boost"),
        ("train flows.csv --out new.nids --augment magic", "smote"),
        ("train flows.csv --out new.nids --config typo.toml", "no option 'false_alarm'"),
        ("run flows.csv --out flows.csv", "not a writable folder"),
        ("run flows.csv --test flows.csv --split random --out new", "Choose one"),
        ("evaluate model.nids narrow.csv", "size"),
        ("evaluate model.nids unlabelled.csv", "no labelled rows"),
        ("evaluate flows.csv flows.csv", "no nidsmith model"),
        ("detect model.nids flows.csv --out alerts.xlsx", ".parquet"),
        ("demo --out .", "the demo did not make"),
    ],
)
def test_bad_input_gets_its_cause(nidsmith_command, files, arguments, cause):
    status, output, errors = nidsmith_command(*arguments.split())
    assert (status, output) == (2, "") and cause in errors
    assert not list(files.glob("new*"))


@pytest.mark.parametrize(
    "arguments",
    [
        "train flows.csv --out flows.csv",
        "train flows.csv --config settings.toml --out settings.toml",
        "inspect flows.csv --save-schema flows.csv",
        "synth flows.csv --class flood --rows 5 --out flows.csv",
        "audit model.nids flows.csv --save-rows flows.csv",
        "harden model.nids flows.csv --out model.nids",
        "detect model.nids flows.csv --out ./flows.csv",
        "calibrate model.nids flows.csv --out model.nids",
        "label flows.csv --rules settings.toml --out flows.csv",
        "flows flows.csv --out flows.csv",
    ],
)
def test_no_command_overwrites_its_input(nidsmith_command, files, arguments):
    before = {path: path.read_bytes() for path in files.iterdir()}
    status, _, errors = nidsmith_command(*arguments.split())
    assert status == 2 and "also an input" in errors
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_the_command_line_wins_over_a_config(nidsmith_command, tmp_path):
    arguments = ["train", "flows.csv", "--out", tmp_path / "m", "--config", "settings.toml", "--seed", 4]
    settings = json.loads(nidsmith_command(*arguments, "--json")[1])["provenance"]["settings"]
    assert (settings["detector"], settings["false_alarms"], settings["seed"]) == ("tree", 0.05, 4)


def test_evaluating_on_the_training_rows_says_so(nidsmith_command):
    status, output, _ = nidsmith_command("evaluate", "model.nids", "flows.csv")
    assert status == 0 and "250 of 250 test rows (100%) also occur in training" in output
