import io
import json
from datetime import datetime

import polars as pl
import pytest
from monitor.logs import eve_line, flow, zeek_log
from monitor.running import events

import nidsmith
from nidsmith.monitor.events import encoder

FLOWS = [
    flow(0, port=8443),
    flow(1, "203.0.113.1", "10.0.0.9", 22),
    flow(2, "203.0.113.2", "10.0.0.9", 3000, answered=False),
    flow(3, "203.0.113.3", "10.0.0.9", 3000, answered=False) | {"ts": None, "id.orig_p": None},
]
# As tshark 4.0.17 gives them. For ICMP, Zeek logs the type and its counterpart or code as ports.
COMMUNITY_IDS = [
    ("10.0.0.1", 40000, "10.0.0.2", 80, "tcp", "1:3k1SoWXs/FltHw2aBCgUTgbDQF4="),
    ("10.0.0.2", 80, "10.0.0.1", 40000, "tcp", "1:3k1SoWXs/FltHw2aBCgUTgbDQF4="),
    ("10.0.0.9", 40000, "10.0.0.2", 53, "udp", "1:wMa+tST12LdSm2jUu2+pKvj2Tgo="),
    ("10.0.0.2", 40001, "10.0.0.2", 80, "tcp", "1:+m8j1wvadSxOyNEqoQ7woZWGX9c="),
    ("2001:db8::9", 40000, "2001:db8::1", 80, "tcp", "1:p7cx0F+68PBq5Hn5bsaJcSTeXig="),
    ("10.0.0.9", 8, "10.0.0.2", 0, "icmp", "1:CY033dP3DADgM4FbS9Sk489wd8Y="),
    ("10.0.0.8", 3, "10.0.0.2", 1, "icmp", "1:p7kNsG3nnqrtS1ehi9gMakGY9bc="),
    ("2001:db8::9", 128, "2001:db8::1", 129, "icmp", "1:hQiq3bYCRxwGBxMh6mQ6xHiSIzk="),
    ("10.0.0.9", 0, "10.0.0.2", 0, "gre", "1:7h1zEv1fGBMn6Cc67R01QoIM0s4="),
]
TYPES = {"string": str, "integer": int, "object": dict, "array": list}


def test_community_ids_are_wiresharks_unless_the_log_has_its_own(detect):
    flows = [
        flow(0, source, target, port, proto=protocol, community_id=None) | {"id.orig_p": source_port}
        for source, source_port, target, port, protocol, _ in COMMUNITY_IDS
    ]
    found = detect([*flows, flow(community_id="1:seeded")], all_rows=True).table["community_id"]
    assert found.to_list() == [*(known[-1] for known in COMMUNITY_IDS), "1:seeded"]


@pytest.mark.parametrize("group", [False, True])
def test_eve_keys_have_suricatas_types(real_data, detect, tmp_path, group):
    def check(event, schema):
        for key in event.keys() & schema["properties"].keys():
            assert type(event[key]) is TYPES[schema["properties"][key]["type"]], key

    schema = json.loads((real_data / "suricata" / "schema.json").read_text())
    detect([one | {"flow_id": "a-b"} for one in FLOWS], tmp_path / "out.jsonl", group=group)
    for event in events(tmp_path / "out.jsonl"):
        assert event.keys() >= set(schema["required"])
        check(event, schema), check(event["alert"], schema["properties"]["alert"])


def test_alerts_vary_in_severity_and_lack_no_timestamp(detect, tmp_path):
    detect(FLOWS, tmp_path / "out.jsonl")
    written = events(tmp_path / "out.jsonl")
    assert [event["alert"]["severity"] for event in written] == [1, 2, 3, 3]
    assert all(datetime.fromisoformat(event["timestamp"]).tzinfo for event in written)
    assert ["community_id" in event and "src_port" in event for event in written] == [True, True, True, False]
    assert "null" not in (tmp_path / "out.jsonl").read_text()


def test_suricatas_flow_id_is_kept_and_a_name_gets_a_number(eve_model, tmp_path):
    nidsmith.detect(
        eve_model, io.BytesIO(eve_line(flow(port=22, uid="C77")).encode()), tmp_path / "out.jsonl"
    )
    assert events(tmp_path / "out.jsonl")[0]["flow_id"] == 77
    row = {"row": 0, "class": 'a,"b":null', "score": 1.0, "severity": "low", "flow_id": "10.0.0.1-80"}
    event = json.loads(encoder("eve")(pl.DataFrame([row])))
    assert (type(event["flow_id"]), event["flow_name"], event["class"]) == (int, "10.0.0.1-80", row["class"])


def test_incidents_are_eve_with_zoned_times(detect, tmp_path):
    detect(FLOWS[:3], tmp_path / "out.jsonl", group=True)
    first = events(tmp_path / "out.jsonl")[0]
    assert first["timestamp"] == first["first"] == first["last"] == "2025-03-03T11:06:40.000000+0000"
    assert (first["host"], first["src_ip"], first["dest_ip"]) == ("10.0.0.5", "10.0.0.5", "198.51.100.9")
    assert (first["alerts"], first["alert"]["severity"], first["event_type"]) == (1, 2, "alert")


def test_ecs_has_its_own_names(nidsmith_command, zeek_model, tmp_path):
    (tmp_path / "conn.log").write_text(zeek_log(FLOWS))
    command = ["detect", zeek_model, tmp_path / "conn.log", "--format", "ecs"]
    alert = json.loads(nidsmith_command(*command)[1].splitlines()[0])
    assert (alert["@timestamp"], alert["event"]["kind"]) == ("2025-03-03T11:06:40.000000Z", "alert")
    assert alert["destination"] == {"address": "198.51.100.9", "ip": "198.51.100.9", "port": 8443}
    assert (alert["network"]["transport"], alert["network"]["iana_number"]) == ("tcp", "6")
    nidsmith_command(*command, "--group", "--out", tmp_path / "incidents.json")
    incident = events(tmp_path / "incidents.json")[0]
    assert incident["event"]["reason"].startswith("1 connection to one server")
    assert "host" not in incident and "network" not in incident


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "cef"}, "Choose eve or ecs"),
        ({"format": "ecs", "out": "a.csv"}, "writes JSON Lines"),
        ({"format": "ecs", "all_rows": True}, "Choose one"),
        ({"out": "a.csv", "metrics": "a.csv"}, "name one file"),
        ({"bookmark": "b"}, "the place of --follow"),
    ],
)
def test_options_that_do_not_go_together_are_refused(detect, options, message):
    with pytest.raises(nidsmith.InputError, match=message):
        detect(FLOWS, **options)
