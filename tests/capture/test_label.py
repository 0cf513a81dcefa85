import io

import pytest
from capture.frames import EPOCH, Packet, framed, pcap

import nidsmith
from nidsmith.io.load import read_flows

HOUR = 3600 * 10**6
# EPOCH is 2023-11-14 22:13:20 UTC.
PACKETS = [
    Packet(EPOCH),
    Packet(EPOCH + HOUR, src="10.0.1.1", dst_port=22),
    Packet(EPOCH + 2 * HOUR, src="2001:db8::1", dst="2001:db8::2", protocol=17, dst_port=53),
    Packet(EPOCH + 3 * HOUR).reply(),
    Packet(EPOCH + 4 * HOUR, src="10.0.0.2", dst="10.0.0.1"),
]


def labelled(*rules):
    return nidsmith.label(io.BytesIO(pcap(framed(PACKETS))), {"rules": list(rules)})


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ({"source": "10.0.0.1"}, [0, 3]),
        ({"source": "10.0.0.0/16", "ports": 22}, [1]),
        ({"source": ["2001:DB8:0::1", "10.0.1.0/24"]}, [1, 2]),
        ({"destination": "2001:db8::/32"}, [2]),
        ({"destination": "10.0.0.2", "ports": [80, 443]}, [0, 3]),
        ({"protocol": "UDP"}, [2]),
        ({"protocol": 6, "start": "2023-11-14T23:13:20", "end": "2023-11-15T01:13:20"}, [1, 3]),
        ({"end": "2023-11-14T23:13:20+01:00"}, [0]),
        ({"start": "2023-11-14", "end": "2023-11-14"}, [0, 1]),
    ],
)
def test_conditions(conditions, rows):
    result = labelled({"label": "X", **conditions})
    assert (result.table["Label"] == "X").arg_true().to_list() == rows
    assert result.labels == {"Benign": 5 - len(rows), "X": len(rows)}


def test_the_first_rule_wins_and_idle_rules_are_named():
    result = labelled(
        {"label": "A", "ports": 22}, {"label": "B", "protocol": "tcp"}, {"label": "C", "end": "2001-01-01"}
    )
    assert result.matches == (1, 3, 0)
    assert "Rule 3 (C) labelled no flow. The flows start between 2023-11-14 22:13:20" in result.notes[0]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({}, "needs a source"),
        ({"sorce": "10.0.0.1"}, "unknown key"),
        ({"source": "10.0.0.256"}, "10.0.0.256"),
        ({"source": [], "ports": 80}, "list is empty"),
        ({"start": "0001-01-01T00:00:00+05:00"}, "years"),
        ({"ports": [70000]}, "70000"),
        ({"protocol": "http"}, "http"),
        ({"start": "2024-01-02T00:00:00", "end": "2024-01-01T00:00:00Z"}, "after the end"),
    ],
)
def test_bad_rules_are_refused(rule, reason):
    with pytest.raises(nidsmith.InputError, match=reason):
        labelled({"label": "X", **rule})


def test_a_rule_needs_its_columns(sample):
    table = nidsmith.flows(sample.capture).table.drop("Src IP")
    with pytest.raises(nidsmith.InputError, match="source address"):
        nidsmith.label(table, sample.rules)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_a_zeek_log_gets_the_labels_of_its_capture(nidsmith_command, sample, conn_log, tmp_path, suffix):
    out = tmp_path / f"labelled{suffix}"
    assert nidsmith_command("label", conn_log, "--rules", sample.rules, "--out", out)[0] == 0
    flows = read_flows(out)
    assert flows.schema.meter == "zeek"
    assert flows.classes.to_list() == read_flows(sample.flows).classes.to_list()


def test_flows_that_no_rule_matches_keep_their_labels(sample):
    before = read_flows(sample.flows).class_counts()
    after = nidsmith.label(sample.flows, {"rules": [{"label": "Names", "ports": 53}]}).labels
    assert after == before | {"Benign": before["Benign"] - after["Names"], "Names": after["Names"]}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(
    "name", ["zeek_test9_conn.log", "iot23_conn.log.labeled", "suricata_eve.json.gz", "argus_tab.binetflow"]
)
def test_real_logs_read_back_with_the_same_features(real_data, tmp_path, name, suffix):
    source, out = real_data / "dialects" / name, tmp_path / f"labelled{suffix}"
    rule = {"label": "Attack", "source": "0.0.0.0/0", "protocol": "udp", "start": "1970-01-01T00:00:00"}
    result = nidsmith.label(source, {"rules": [rule]}, out)
    before, after = read_flows(source), read_flows(out)
    assert after.schema == before.schema
    assert after.features.equals(before.features)
    assert after.tags["time"].equals(before.tags["time"])
    assert after.class_counts()["Attack"] == result.matches[0] > 0
