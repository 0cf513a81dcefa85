from pathlib import Path

import pytest
from tables import toy_flows

from nidsmith.errors import InputError
from nidsmith.records import read_settings
from nidsmith.schema import builtin
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.threat_files import ASSUMED, load_threat_model, write_threat_model

METERS = sorted(path.stem for path in (Path(builtin.__file__).parent / "meters").glob("*.toml"))
NSL_KDD = builtin_schema("nsl-kdd")


@pytest.mark.parametrize("meter", METERS)
def test_every_meter_has_a_threat_model_that_leaves_the_peer_alone(meter):
    schema = builtin_schema(meter)
    threat = load_threat_model(None, schema)
    movable = threat.movable("DoS", schema)
    peers = {"bwd_packets", "bwd_bytes", "bwd_init_window", "resp_bytes", "out_bytes", "dbytes", "dst_bytes"}
    assert threat.name != ASSUMED
    assert movable
    assert not movable & {*peers, "bytes_toclient", "dst_port"}


@pytest.mark.parametrize(
    ("attack", "columns"),
    [
        ("DoS", [*range(9, 22), *range(31, 41)]),
        ("probe", range(9, 22)),
        ("R2L", range(22, 41)),
        ("U2R", range(22, 41)),
        ("never named", range(9, 41)),
    ],
)
def test_nsl_kdd_follows_the_idsgan_table(attack, columns):
    expected = {NSL_KDD.names[column] for column in columns}
    assert load_threat_model(None, NSL_KDD).movable(attack, NSL_KDD) == expected
    strict = load_threat_model("nsl-kdd-strict", NSL_KDD)
    assert strict.movable(attack, NSL_KDD) == expected | {"duration", "src_bytes"}


def test_a_table_with_part_of_a_meter_keeps_what_applies():
    schema = builtin_schema("cic2017").select(["duration", "bytes_per_s", "fwd_length_max", "bwd_bytes"])
    threat = load_threat_model(None, schema)
    assert threat.movable("DoS", schema) == {"duration", "bytes_per_s", "fwd_length_max"}
    assert threat.allow[0].grow["fwd_length_max"] == float("inf")


def test_an_assumption_can_be_written_and_read_back(tmp_path):
    schema = toy_flows().schema
    assumed = load_threat_model(None, schema)
    write_threat_model(assumed, tmp_path / "ours.toml")
    edited = load_threat_model(tmp_path / "ours.toml", schema)
    assert (assumed.name, edited.name) == (ASSUMED, "ours")
    assert edited.allow == assumed.allow
    assert "service" not in read_settings(tmp_path / "ours.toml")["allow"][0]["grow"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[allow]]\nfree = ["Src Bytes"]', "no feature.*src_bytes"),
        ('[[allow]]\ngrow = { hot = "nothing * 2" }', "'nothing'"),
        ("[[allow]]\ngrow = { hot = -1 }", "0 or more"),
        ("[[allow]]\ngrow = { hot = nan }", "0 or more"),
        ('[[allow]]\ngrow = { hot = "open(1)" }', "cannot read the formula"),
        ("[[allow]]\ngrow = { service = 1 }", "category"),
        ('[[allow]]\nfrozen = ["hot"]', "unknown key"),
        ("", "lets no feature"),
    ],
)
def test_a_bad_file_is_refused_with_its_name(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml.*{message}"):
        load_threat_model(tmp_path / "bad.toml", NSL_KDD)


def test_a_wrong_name_is_refused():
    with pytest.raises(InputError, match="nsl-kdd-strict"):
        load_threat_model("nsl", NSL_KDD)
    with pytest.raises(InputError, match="no feature"):
        load_threat_model("cic", NSL_KDD)
