import io
import json
import random

import polars as pl
import pytest
from monitor.logs import flow, training_flows, zeek_log
from polars.testing import assert_frame_equal

import nidsmith
from nidsmith.features.home import learn_home
from nidsmith.monitor import incidents

DAY = 86400
BEACON = [flow(2 * n, port=8443) for n in range(301)]
SCAN = [flow(n / 100, "10.0.0.7", "10.0.0.1", 1000 + n, answered=False) for n in range(40)]


def probes(target="10.0.0.9", **more):
    """Two days of them, from ever other sources."""
    ports = (22, 3000, 1000)
    return [
        flow(n * 100, f"203.0.{n // 200}.{n % 200}", target, ports[n % 3], False, **more) for n in range(900)
    ]


def in_order(*parts):
    return sorted((one for part in parts for one in part), key=lambda one: one["ts"])


def test_incidents_come_most_urgent_first_with_their_evidence(detect):
    guesses = [flow(n * n, f"203.0.113.{n % 5}", "10.0.0.9", 22) for n in range(20)]
    result = detect(in_order(probes(), SCAN, BEACON, guesses), group=True)
    assert result.table["host", "kind", "severity", "alerts", "targets"].rows() == [
        ("10.0.0.5", "Beacon", "high", 301, "198.51.100.9"),
        ("10.0.0.7", "Scan", "high", 40, "10.0.0.1"),
        ("(Internet)", "Brute Force", "medium", 20, "10.0.0.9"),
        ("(Internet)", "Internet probes", "low", 464, "10.0.0.9"),
        ("(Internet)", "Internet probes", "low", 436, "10.0.0.9"),
    ]
    assert result.table["evidence"][:3].to_list() == [
        "301 connections to one server on port 8443, every 2.0 s, 841 bytes each",
        "40 connections to one server on 40 ports, within 0.4 s, all unanswered or refused",
        "20 connections from 5 hosts to one server on port 22, within 6 minutes, 841 bytes each",
    ]
    assert result.table.columns[:6] == ["host", "class", "alerts", "score", "first", "last"]
    assert (result.incidents, result.table["alerts"].sum()) == (5, result.alerts)


def test_an_unanswered_flood_from_outside_is_no_probe(detect):
    flood = [flow(n / 1000, f"203.0.{n // 200}.{n % 200}", "10.0.0.9", 80, False) for n in range(3000)]
    (incident,) = detect(flood, group=True).table.to_dicts()
    assert (incident["kind"], incident["severity"]) == ("Flood", "high")
    assert 2700 <= int(incident["evidence"].split("from about ")[1].split()[0].replace(",", "")) <= 3300


def test_a_slow_knocking_is_low_however_long_it_lasts(detect):
    knocks = [flow(n, "203.0.113.1", "10.0.0.9", 80, False) for n in range(1500)]
    assert detect(knocks, group=True).table["kind", "severity"].rows() == [("Flood", "low")]


def test_a_quiet_time_ends_an_incident(detect):
    table = detect([flow(second, port=22) for second in (0, 3600, 7200, DAY, DAY + 1)], group=True).table
    assert (table["alerts"].to_list(), table["id"].n_unique()) == ([3, 2], 2)


def test_incidents_do_not_depend_on_the_batches(zeek_model, monkeypatch):
    pick = random.Random(0)
    flows = [
        flow(
            n * 300 - pick.randrange(900),
            f"{pick.choice([10, 11])}.0.0.{pick.randrange(4)}",
            f"10.0.1.{pick.randrange(3)}",
            pick.choice([22, 80, 443, 3000, 8443]),
            pick.random() < 0.7,
        )
        for n in range(600)
    ]
    whole = nidsmith.read_flows(io.BytesIO(zeek_log(flows).encode()))
    expected = nidsmith.detect(zeek_model, whole, group=True).table
    monkeypatch.setattr(incidents, "_WAITING_ALERTS", 1)
    parts = [whole.take(pl.int_range(n, n + 50, eager=True).to_numpy()) for n in range(0, 600, 50)]
    assert_frame_equal(nidsmith.detect(zeek_model, parts, group=True).table, expected)
    assert expected.height > 50


def test_outsiders_cannot_crowd_out_an_inside_host(detect, monkeypatch):
    monkeypatch.setattr(incidents, "MAX_OPEN", 3)
    strangers = [flow(0, f"203.0.113.{n}", port=22) for n in range(50)]
    table = detect(strangers + BEACON, group=True).table
    assert table["host", "alerts"][:2].rows() == [("10.0.0.5", 301), ("(many hosts)", 47)]
    assert table.height == 5


def test_a_table_without_addresses_or_times_has_an_incident_for_each_class():
    table = pl.DataFrame({"logins": [0, 1, 7] * 140, "label": ["ok", "ok", "bad"] * 140})
    model = nidsmith.train(table, detector="tree", benign="ok", augment="none").model
    (incident,) = nidsmith.detect(model, table, group=True).table.to_dicts()
    assert (incident["host"], incident["first"], incident["rule"]) == (None, None, '{ class = "bad" }')
    assert incident["evidence"] == "140 flows, the strongest with logins = 7"


@pytest.mark.parametrize(
    ("flags", "home", "folded"),
    [({}, (), False), ({}, "198.51.100.0/24", True), ({"local_orig": "F", "local_resp": "T"}, (), True)],
)
def test_the_home_network_is_given_or_flagged(detect, flags, home, folded):
    assert (detect(probes("198.51.100.9", **flags), group=True, home=home).incidents == 2) == folded


def test_the_home_network_is_learnt_and_kept_as_keys(tmp_path):
    outgoing = [
        one | {"id.orig_h": "198.51.100.9", "id.resp_h": f"20.{n % 99}.0.1"}
        for n, one in enumerate(training_flows())
    ]
    flows = nidsmith.read_flows(io.BytesIO(zeek_log(outgoing).encode()))
    assert learn_home(flows) == ["198.51.100.9"]
    model = nidsmith.train(flows, detector="tree", context=False, augment="none", false_alarms=0.01).model
    assert "198.51" not in repr(model.provenance)
    assert (
        nidsmith.detect(model, io.BytesIO(zeek_log(probes("198.51.100.9")).encode()), group=True).incidents
        == 2
    )


def test_a_range_that_is_none_is_refused(detect):
    with pytest.raises(nidsmith.InputError, match="is no address or range"):
        detect(BEACON, home="10.0.0/8")


def test_each_incident_shows_a_rule_that_silences_it_and_no_other(detect, tmp_path):
    flows = in_order(probes()[:50], SCAN, BEACON, [flow(5, "203.0.113.1", "10.0.0.9", 22)])
    table = detect(flows, group=True).table
    for incident in table.iter_rows(named=True):
        (tmp_path / "ignore.toml").write_text(f"rules = [\n  {incident['rule']},\n]")
        result = detect(flows, group=True, ignore=tmp_path / "ignore.toml")
        assert_frame_equal(result.table, table.filter(pl.col("id") != incident["id"]))
        assert result.silenced == incident["alerts"]


@pytest.mark.parametrize(
    ("rule", "silenced", "note"),
    [
        ({"source": "10.0.0.0/29", "class": "scan"}, 40, ""),
        ({"label": "Benign", "ports": [8443], "expires": "2999-01-01"}, 301, ""),
        ({"label": "Beacon", "source": "10.0.0.0/8"}, 301, ""),
        ({"ports": 8443, "expires": "2020-01-01"}, 0, "expired on 2020-01-01"),
        ({"class": "Beakon"}, 0, "which the model lacks"),
    ],
)
def test_rules_silence_by_range_port_and_class_until_they_expire(detect, rule, silenced, note):
    result = detect(SCAN + BEACON, all_rows=True, ignore={"rules": [rule]})
    assert (result.silenced, result.alerts) == (silenced, 341 - silenced)
    assert (result.table["silenced"].sum(), result.table["alert"].sum()) == (silenced, 341 - silenced)
    assert note in " ".join(result.notes)


def test_ignore_rules_make_labelled_attacks_benign():
    options = {"detector": "tree", "context": False, "augment": "none", "false_alarms": 0.01}
    log = io.BytesIO(zeek_log(training_flows()).encode())
    result = nidsmith.train(log, ignore={"rules": [{"ports": [22, 8443], "class": "Beacon"}]}, **options)
    assert result.model.classes == ("Benign", "Brute Force", "Flood", "Scan")
    assert "The ignore rules made 60 of the attack rows benign." in result.notes


def test_a_rule_without_a_condition_is_refused(detect):
    with pytest.raises(nidsmith.InputError, match="a rule needs"):
        detect(BEACON, ignore={"rules": [{"expires": "2999-01-01"}]})


def test_the_terminal_shows_incidents_and_keeps_text_as_text(nidsmith_command, zeek_model, tmp_path):
    (tmp_path / "conn.log").write_text(zeek_log([one | {"id.orig_h": "a\x1b[2J"} for one in BEACON]))
    status, printed, summary = nidsmith_command("detect", zeek_model, tmp_path / "conn.log")
    assert (status, len(printed.splitlines()), "1 incident" in summary) == (0, 3, True)
    assert "every 2.0 s" in printed and "\\x1b[2J" in printed and "\x1b" not in printed


def test_a_report_has_days_hosts_mistakes_and_a_timeline(detect, tmp_path):
    labelled = [one | {"label": "Scan"} for one in [*probes(), flow(7, "10.0.0.8")]]
    detect(in_order(labelled, [one | {"label": "Benign"} for one in BEACON]), report=tmp_path)
    overview = json.loads((tmp_path / "report.json").read_text())["overview"]
    assert overview["by_day"] == {
        "2025-03-03": {"high": 1, "medium": 0, "low": 1},
        "2025-03-04": {"high": 0, "medium": 0, "low": 1},
    }
    assert [(row["src_ip"], row["flows"]) for row in overview["false_alarms"]] == [("10.0.0.5", 301)]
    assert [(row["src_ip"], row["label"]) for row in overview["misses"]] == [("10.0.0.8", "Scan")]
    page = (tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Incidents per day", "Hosts with the most", "Timeline", "Misses"))
