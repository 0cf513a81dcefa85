import json

import polars as pl
import pytest
from reading.samples import cic, generic

from nidsmith import InputError, inspect
from nidsmith.cli.main import main
from nidsmith.evaluation.health import BadValues


def test_duplicates_and_conflicts_across_chunks(saved, small_blocks):
    table = generic()
    found = inspect(saved(pl.concat([table, table[:5], table[5:7].with_columns(label=pl.lit("other"))])))
    assert (found.rows, found.duplicates, found.conflicts, found.classes["other"]) == (127, 7, 4, 2)


def test_bad_values():
    found = inspect(cic(1, duration=-1, bytes_per_s=float("inf"), iat_mean=float("nan")))
    assert found.bad_values == (
        BadValues("duration", 0, 0, 2),
        BadValues("bytes_per_s", 0, 2, 0),
        BadValues("iat_mean", 2, 0, 0),
    )
    assert found.labels == {"Benign": {"BENIGN": 1}, "Botnet": {"Bot": 1}}


def test_leaks():
    is_attack = (pl.col("label") != "normal").cast(int)
    table = generic(600).with_columns(
        ttl=60 + 100 * is_attack + pl.col("rate"), ip=pl.format("10.0.0.{}", is_attack)
    )
    assert {(leak.column, leak.role) for leak in inspect(table).leaks} == {
        ("ttl", "feature"),
        ("ip", "identifier"),
    }


def test_the_schema_never_replaces_the_input(saved):
    path = saved(generic())
    with pytest.raises(InputError, match="also an input"):
        inspect(path, save_schema=path)


def test_the_command(saved, capsys, tmp_path):
    path, schema = str(saved(generic())), str(tmp_path / "schema.toml")
    for arguments in (["--save-schema", schema], ["--schema", schema, "--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(["inspect", path, *arguments])
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], result["benign"], result["features"]["Proto"]) == (120, "normal", "category")
