from dataclasses import replace
from pathlib import Path

import pytest
from tables import toy_flows

from nidsmith.errors import InputError
from nidsmith.records import read_settings
from nidsmith.schema import builtin
from nidsmith.schema.assumed_threat import ASSUMED
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.threat import Allowance, ThreatModel
from nidsmith.schema.threat_files import load_threat_model, write_threat_model

METERS = sorted(path.stem for path in (Path(builtin.__file__).parent / "meters").glob("*.toml"))
NSL_KDD = builtin_schema("nsl-kdd")


@pytest.mark.parametrize("meter", [meter for meter in METERS if meter not in ("nsl-kdd", "context")])
def test_every_meter_has_a_threat_model_in_which_only_a_client_keeps_its_port(meter):
    schema = builtin_schema(meter)
    threat, ports = load_threat_model(None, schema), {"dst_port", "conn_port"}
    assert threat.name != ASSUMED
    assert threat.fixed
    assert not threat.movable("DoS", schema) & ports
    assert all(threat.movable(attack, schema) & ports for attack in ("Scan", "Beacon", "never heard of"))


@pytest.mark.parametrize("meter", ["zeek", "connection", "unknown"])
@pytest.mark.parametrize("own", [False, True])
def test_context_is_free_unless_a_file_names_it(meter, own):
    measured, context = (
        toy_flows().schema if meter == "unknown" else builtin_schema(meter),
        builtin_schema("context"),
    )
    schema = replace(measured, features=measured.features + context.features)
    given = ThreatModel(allow=(Allowance(shrink={"channel_flows_1d": "50%"}),)) if own else None
    free = {name for entry in load_threat_model(given, schema).allowances_of("DoS") for name in entry.free}
    assert set(context.names) - free == ({"channel_flows_1d"} if own else set())


def test_a_file_may_give_roles(tmp_path):
    schema = builtin_schema("zeek")
    write_threat_model(
        replace(load_threat_model(None, schema), roles={"mystery": "client"}), tmp_path / "t.toml"
    )
    threat = load_threat_model(tmp_path / "t.toml", schema)
    assert "dst_port" not in threat.movable("Mystery", schema)
    assert threat.allow == load_threat_model(None, schema).allow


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
    schema = builtin_schema("cic2017").select(["duration", "bytes_per_s", "fwd_bytes", "dst_port"])
    threat = load_threat_model(None, schema)
    assert threat.movable("DoS", schema) == {"duration", "bytes_per_s", "fwd_bytes"}
    assert [entry.grow["fwd_bytes"] for entry in threat.allow[:2]] == ["max(fwd_bytes, 1460)", "inf"]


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
        ('[[allow]]\nfree = ["hot"]\nroles = ["spy"]', "scanner"),
        ('one_hot = [["land", "hot"]]\n[[allow]]\nfree = ["land"]', "0s and 1s"),
        ('[[allow]]\nfree = ["hot"]\nmeters = ["kdd"]', "meter 'kdd'"),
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
