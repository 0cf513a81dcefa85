from datetime import datetime

import numpy as np
import polars as pl
import pytest
from reading.samples import EVE_ALERT, EVE_FLOW, FORMATS, cic, nsl_line, zeek_log

from nidsmith.errors import InputError
from nidsmith.io.load import ReadOptions, read_flows
from nidsmith.io.restore import to_input_frame
from nidsmith.io.write import write_table
from nidsmith.schema.builtin import builtin_schema

PYTHON_VALUES = {"length_min": 66, "length_mean": 70, "packet_size_mean": 70, "duration": 0.5}
BUILDS = {
    "cic2017": cic(1),
    "cic2018": cic(2),
    "cic-java3": cic(2, ack_flags=9),
    "cic-java4": cic(0),
    "cic-corrected": cic(0, "cic-corrected"),
    "cic-python": cic(2, **PYTHON_VALUES),
    "cic-python-early": cic(2, **PYTHON_VALUES | {"duration": 500_000}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_names_only_its_meters_features(name):
    known = FORMATS[name]
    spare = set(builtin_schema("cic-corrected").names) if name.startswith("cic") else set()
    assert {*known.features, *known.scales} <= {*known.feature_names, *spare}
    assert any(other.measures for other in FORMATS.values() if other.meter == known.meter)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("extension", ["csv", "parquet", "jsonl"])
def test_cic_builds_are_told_apart_and_survive_writing(build, extension, tmp_path):
    flows = read_flows(BUILDS[build].select(reversed(BUILDS[build].columns)))
    write_table(tmp_path / f"again.{extension}", to_input_frame(flows))
    again = read_flows(tmp_path / f"again.{extension}")
    assert flows.layout.format == again.layout.format == build
    assert again.class_counts() == {"Benign": 1, "Botnet": 1}
    np.testing.assert_array_equal(again.to_array(), flows.to_array())


def test_seconds_become_microseconds():
    early, late = (read_flows(BUILDS[name]) for name in ("cic-python-early", "cic-python"))
    assert early.features["duration"][0] == late.features["duration"][0] == 500_000


def test_short_names_are_matched_by_meaning():
    like = read_flows(cic(1).drop("Protocol")).schema
    flows = read_flows(cic(2, fwd_bytes=77), like=like)
    assert flows.features.columns == list(like.names)
    assert flows.features["fwd_bytes"][0] == 77
    assert set(flows.endpoints.columns) == {"protocol", "dst_port"}


@pytest.mark.parametrize("build", ["cic-java3", "cic-java4", "cic-corrected", "cic-python"])
def test_another_meter_is_refused_with_cause_and_remedy(build):
    with pytest.raises(InputError, match=r"same name differ.*first FIN.*--meter cic2017"):
        read_flows(BUILDS[build], like=builtin_schema("cic2017"))


def test_missing_features_are_named():
    with pytest.raises(InputError, match="lacks 2 of the 78 features of the model: duration and idle_min"):
        read_flows(cic(1).drop("Flow Duration", "Idle Min"), like=builtin_schema("cic2017"))


def test_a_normalised_table_is_not_its_meters():
    scaled = cic(1, fwd_packets=0.1, bwd_packets=0.2, fwd_bytes=0.3, bwd_bytes=0.4)
    assert read_flows(scaled).schema.meter == "unknown"
    with pytest.raises(InputError, match="normalised"):
        read_flows(scaled, like=builtin_schema("cic2017"))


def test_files_share_the_features_that_all_have():
    flows = read_flows([cic(1), cic(1).drop("Protocol")])
    assert len(flows) == 4
    assert flows.notes == ("Not features, because some files lack them: protocol.",)


def test_cic_labels():
    classes = {
        "DoS Hulk - Attempted": "Benign",
        "Heartbleed": "DoS",
        "Web Attack \u00ef\u00bf\u00bd Brute Force": "Web Attack",
        "Brute Force -XSS": "Web Attack",
        "SSH-Patator": "Brute Force",
        "Infiltration - Portscan": "Probe",
        "Infilteration": "Infiltration",
        "DDOS attack-HOIC": "DDoS",
        "Worm": "Worm",
        "NeedManualLabel": None,
    }
    assert read_flows(cic(1, labels=list(classes))).classes.to_list() == list(classes.values())


def test_the_2017_files_quirks(saved, tmp_path):
    header, row = cic(1, labels=["Web Attack ~ XSS"]).write_csv().splitlines()
    header = " " + header.replace(",", ", ") + ", Fwd Header Length"
    odd = "Infinity,NaN" + row[3:]
    text = "\n".join([header, f"{row},1", header, "," * 79, f"{odd},1", ""])
    flows = read_flows(saved(b"\xef\xbb\xbf" + text.encode().replace(b"~", b"\x96")))
    assert flows.class_counts() == {"Web Attack": 2}
    np.testing.assert_array_equal(flows.to_array()[1, :2], [np.inf, np.nan])
    assert sorted(note.split(" (")[0] for note in flows.notes) == [
        "Left out 1 row: all cells are empty",
        "Left out 1 row: the header is repeated",
    ]
    write_table(tmp_path / "out.csv", to_input_frame(flows))
    assert (tmp_path / "out.csv").read_text().splitlines()[0] == header


@pytest.mark.parametrize(
    ("written", "hours"),
    [(["3/7/2017 9:05", "3/7/2017 12:05", "3/7/2017 3:05"], [9, 12, 15]),
     (["3/7/2017 3:05", "3/7/2017 14:05", "3/7/2017 1:05"], [3, 14, 1]),
     (["03/07/2017 12:05:00 AM", "03/07/2017 03:05:00 AM", "03/07/2017 03:05:00 PM"], [0, 3, 15])],
)  # fmt: skip
def test_cic_clocks(written, hours):
    flows = read_flows(cic(1, labels=["BENIGN"] * 3).with_columns(Timestamp=pl.Series(written)))
    assert flows.tags["time"].to_list() == [datetime(2017, 7, 3, hour, 5) for hour in hours]


@pytest.mark.parametrize("tail", [",21", "", ".", ",21,"])
def test_kdd_without_a_header(saved, tail):
    flows = read_flows(saved("\n".join(nsl_line(name, tail) for name in ("normal", "smurf", "httptunnel"))))
    assert (flows.schema.meter, flows.features.width) == ("nsl-kdd", 41)
    assert flows.classes.to_list() == ["Normal", "DoS", "U2R"]
    assert to_input_frame(flows).columns[:2] == ["duration", "protocol_type"]


def test_arff(saved):
    attributes = "".join(
        f"@attribute '{name}' real\n" for name in (*builtin_schema("nsl-kdd").names, "class")
    )
    rows = nsl_line("normal", "", "'a b'") + "\n% note\n" + nsl_line("anomaly", "", "?")
    flows = read_flows(saved(f"% made up\n@relation x\n{attributes}@data\n{rows}\n", "x.arff"))
    assert flows.features["service"].to_list() == ["a b", None]
    assert flows.class_counts() == {"Normal": 1, "anomaly": 1}


def test_unsw_with_and_without_header(saved):
    cells = {name: ["1", "1"] for name in FORMATS["unsw-nb15"].headerless}
    cells |= {
        "proto": ["tcp"] * 2,
        "dsport": ["0x0050", "-"],
        "attack_cat": [None, " Backdoors"],
        "Label": [0, 1],
    }
    table = pl.DataFrame(cells)
    for content in (table.write_csv(include_header=False), table.with_row_index("id")):
        flows = read_flows(saved(content))
        assert flows.class_counts() == {"Normal": 1, "Backdoor": 1}
        assert flows.features["dst_port"].to_list() == [80, None]
        assert not {"id", "label", "sport", "stcpb"} & set(flows.schema.names)


def test_netflow_v1(saved):
    header = (
        "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,L7_PROTO,IN_BYTES,OUT_BYTES,IN_PKTS,"
        "OUT_PKTS,TCP_FLAGS,FLOW_DURATION_MILLISECONDS,Label,Attack\n"
    )
    row = "10.0.0.1,5000,10.0.0.2,80,6,7.0,9,9,1,1,2,30,"
    flows = read_flows(saved(f"{header}{row}0,Benign\n{row}1,Theft\n"))
    assert (flows.schema.meter, flows.features.width) == ("netflow", 9)
    assert flows.classes.to_list() == ["Benign", "Theft"]
    assert to_input_frame(flows)["Label"].to_list() == ["0", "1"]


@pytest.mark.parametrize(
    ("fields", "tails"),
    [("   label   detailed-label", ["   Benign   -", "   Malicious   C&C", "   Malicious   -"]),
     ("\tlabel\tdetailedlabel", ["\tBenign\tFrom_benign", "\tMalicious\tC&C", "\tMalicious\t(empty)"])],
)  # fmt: skip
def test_labelled_zeek_logs(saved, fields, tails):
    path = saved(zeek_log(fields, tails), "conn.log")
    flows = read_flows(path)
    assert flows.classes.to_list() == ["Benign", "C&C", "Malicious"]
    assert flows.features.select("service", "duration", "orig_pkts").row(0) == (None, None, 1)
    assert flows.tags["time"][0] == datetime(2023, 11, 14, 22, 13, 20, 500_000)
    assert flows.endpoints["uid"][0] == "C1"
    assert read_flows(path, ReadOptions(label="label")).class_counts() == {"Benign": 1, "Malicious": 2}


def test_zeek_json_may_lack_unset_fields(saved):
    flows = read_flows(saved('{"ts":1.5,"id.resp_p":53,"proto":"udp","orig_ip_bytes":76}\n', "conn.log"))
    assert flows.schema.names == builtin_schema("zeek").names
    assert flows.features.select("dst_port", "duration").row(0) == (53, None)


def test_suricata_flow_events(saved, tmp_path):
    flows = read_flows(saved(EVE_ALERT + EVE_FLOW, "eve.json"))
    assert flows.features.select("duration", "tcp_flags_toserver", "dst_port").rows() == [(2.5, "02", 445)]
    assert flows.tags["time"][0] == datetime(2024, 1, 1, 8, 0, 1)
    assert flows.endpoints["flow_id"][0] == "1374195536821504"
    assert flows.notes[0].startswith("Left out 1 row: not a flow")
    for name in ("again.csv", "again.jsonl"):
        write_table(tmp_path / name, to_input_frame(flows))
        assert read_flows(tmp_path / name).features.equals(flows.features)


def test_argus(saved):
    header = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,"
    header += "TotPkts,TotBytes,SrcBytes,Label\n"
    row = "2011/08/10 09:46:53.5,1.5,icmp,10.0.0.1,0x0303,   ->,10.0.0.2,0x0010,URP,0,,1,70,70,flow="
    flows = read_flows(saved(f"{header}{row}Background-UDP\n{row}From-Botnet-V42-ICMP\n", "x.binetflow"))
    assert flows.classes.to_list() == ["Normal", "Botnet"]
    assert flows.features.select("direction", "dst_port").row(0) == ("->", 16)


@pytest.mark.parametrize(
    ("name", "meter", "rows", "classes"),
    [
        ("dialects/NF-BoT-IoT-v2_reduced.csv.gz", "netflow", 278_781, 5),
        ("dialects/argus_tab.binetflow", "argus", 300, 3),
        ("dialects/cic2017_bom_and_mangled_dash.csv", "cic2017", 10_180, 2),
        ("dialects/cicflowmeter_2018-02_short_names.csv", "cic2017", 727, 0),
        ("dialects/cicflowmeter_v4_unlabelled.csv", "cic-java", 300, 0),
        ("dialects/ids2018_2018-03-01_7rows_nan_infinity.csv", "cic2017", 7, 2),
        ("dialects/ids2018_snake_case_all_classes.csv", "cic2017", 180, 7),
        ("dialects/iot23_conn.log.labeled", "zeek", 23_145, 4),
        ("dialects/python_cicflowmeter.csv", "cic-python", 24, 0),
        ("dialects/suricata_eve.json.gz", "suricata", 3512, 0),
        ("dialects/trafficlabelling_85col_friday_ddos_head.csv", "cic2017", 299, 1),
        ("dialects/zeek_test9_conn.log", "zeek", 576, 0),
        ("captures/slowloris.pcap_Flow.csv", "cic-java", 300, 0),
        ("nsl-kdd/KDDTest+.txt", "nsl-kdd", 22_544, 5),
        ("nsl-kdd/KDDTest+.arff.gz", "nsl-kdd", 22_544, 2),
        ("nsl-kdd/kdd_test.csv.gz", "nsl-kdd", 22_544, 5),
        ("cic-ids2017", "cic2017", 94_290, 8),
        ("cic-ids2017-corrected", "cic-corrected", 43_419, 8),
    ],
)
def test_real_files(real_data, name, meter, rows, classes):
    flows = read_flows(real_data / name)
    assert (flows.schema.meter, len(flows), len(flows.class_counts())) == (meter, rows, classes)
