"""Columns are read as what they are."""

import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from reading.samples import EVE_FLOW, ZEEK_FIELDS, ZEEK_ROW, cic, generic, zeek_log

from nidsmith.commands.label import label
from nidsmith.errors import InputError
from nidsmith.io.columns.unlabelled import refuse_likely_labels
from nidsmith.io.load import ReadOptions, read_flows, stream_flows
from nidsmith.io.restore import to_input_frame
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.labelled import require_trainable
from nidsmith.table.settling import with_settled_columns

ROW = pl.int_range(pl.len())
START = datetime(2025, 3, 11, 9)
TABLE = generic().with_columns(
    timestamp=START + ROW * timedelta(seconds=37),
    src_ip=pl.format("10.0.0.{}", ROW % 9),
    src_port=40_000 + ROW % 50,
    dst_ip=pl.lit("10.0.2.1"),
)
TIME = pl.col("timestamp").dt


@pytest.mark.parametrize(
    "text", [TABLE.cast({"src_port": float}).write_csv(), TABLE.write_csv().replace(",", ", ")]
)
def test_endpoints_are_typed(saved, text):
    assert (
        read_flows(saved(text))
        .endpoints.drop("protocol")
        .equals(TABLE.select("src_ip", "src_port", "dst_ip"))
    )


def test_a_log_says_who_began_and_until_when(saved):
    row = ZEEK_ROW.replace("udp\t-\t-", "icmp\t-\t1.5").replace("10.0.0.", "FE80:0::")
    flows = read_flows(saved(zeek_log("\tcommunity_id", ["\t1:x="]).replace(ZEEK_ROW, row)))
    assert flows.endpoints.to_dicts() == [
        {"src_ip": "fe80::1", "src_port": 5000, "dst_ip": "fe80::2", "dst_port": 53, "protocol": 58}
        | {"icmp_type": 5000, "icmp_code": 53, "oriented": True, "end": datetime(2023, 11, 14, 22, 13, 22)}
        | {"uid": "C1", "community_id": "1:x="}
    ]
    eve = read_flows(saved(EVE_FLOW.replace('"proto"', '"community_id":"1:y=","proto"')))
    assert eve.endpoints.select("flow_id", "community_id").row(0) == ("1374195536821504", "1:y=")


def test_rules_swap_ends_only_where_the_meter_missed_the_start(saved):
    rules = {"default": "Probe", "rules": [{"label": "Home", "source": "10.0.0.2"}]}
    log = saved(zeek_log(tails=[""]).replace("5000\t10.0.0.2\t53", "53\t10.0.0.2\t5000"))
    assert label(log, rules).labels == {"Probe": 1}
    ends = {"Src IP": pl.lit("10.0.0.1"), "Src Port": 53, "Dst IP": pl.lit("10.0.0.2"), "Dst Port": 5000}
    table = cic(0, "cic-corrected").drop("Label").with_columns(**ends, **{"SYN Flag Count": ROW})
    assert label(table, rules).table["Label"].to_list() == ["Home", "Probe"]


@pytest.mark.parametrize("path", [True, False])
def test_other_zeek_records_are_left_out(saved, path):
    conn = {k: v for k, v in zip(ZEEK_FIELDS.split(), ZEEK_ROW.split(), strict=True) if v != "-"}
    dns = dict(list(conn.items())[:7], query="example.org")
    records = [dns | {"_path": "dns"}, conn | {"_path": "conn"}] if path else [dns, conn]
    flows = read_flows(saved("".join(f"{json.dumps(record)}\n" for record in records * 3)))
    assert len(flows) == 3
    assert "Left out 3 rows: not a flow" in flows.notes[-1]


def test_all_files_share_one_order_of_day_and_month(saved):
    for day in range(3):
        times = (pl.col("timestamp") + timedelta(days=day)).dt.to_string("%-m/%-d/%Y %I:%M:%S %p")
        folder = saved(TABLE.with_columns(times), f"days/{day}.csv").parent
    flows = read_flows(folder)
    assert flows.tags["time"].dt.date().unique().sort().dt.day().to_list() == [11, 12, 13]
    assert not flows.notes


@pytest.mark.parametrize("names", [("date", "time"), ("Day", "Clock")])
def test_a_date_and_a_time_of_day_are_joined(saved, names):
    table = TABLE.with_columns(TIME.date().alias(names[0]), TIME.to_string("%T").alias(names[1]))
    flows = read_flows(saved(table.drop("timestamp")))
    assert flows.tags["time"].equals(TABLE["timestamp"])
    assert len(flows.schema.names) == 3


@pytest.mark.parametrize(("name", "days"), [("duration", ""), ("took", ""), ("took", "0 days ")])
def test_a_length_of_time_is_read_as_seconds(saved, name, days):
    cells = pl.format("{}00:01:{}.250", pl.lit(days), ROW * 23 % 50 + 10)
    assert read_flows(saved(TABLE.with_columns(cells.alias(name)))).features[name][:2].to_list() == [
        70.25,
        93.25,
    ]


@pytest.mark.parametrize("name", ["bits_per_s", "uplink"])
def test_a_rate_is_no_time(name):
    assert (
        name in read_flows(generic().with_columns((9.5e8 + ROW * 7919 % 97 * 1e5).alias(name))).schema.names
    )


def test_a_sum_without_a_word_is_left_out(saved):
    flows = read_flows(saved(TABLE.write_csv() + "301234,61.5,,,,,,\n"))
    assert len(flows) == 120
    assert "a total" in flows.notes[-1]


def test_several_labels_may_be_benign():
    options = ReadOptions(benign=["scan", "normal"])
    for data in (TABLE, read_flows(TABLE)):
        flows = read_flows(data, options)
        assert flows.is_class(flows.benign).tolist() == (TABLE["label"] != "flood").to_list()


def test_empty_features_are_refused(saved):
    trained = with_settled_columns(read_flows(TABLE.with_columns(rare=pl.when(ROW % 9 == 0).then(0.5 * ROW))))
    options = ReadOptions(remembered=trained.layout)
    later = TABLE.with_columns(rare=None)
    assert len(read_flows(saved(later), options, trained.schema)) == 120
    with pytest.raises(InputError, match="no values for rate and Proto in"):
        read_flows(saved(later.with_columns(rate=None, Proto=pl.lit("n/a"))), options, trained.schema)


@pytest.mark.parametrize(
    "column", [pl.col("label") != "normal", pl.col("label").rank("dense"), pl.col("label").str.to_uppercase()]
)
def test_only_training_rows_show_that_a_column_restates_the_label(column):
    flows = read_flows(generic().with_columns(k=column), ReadOptions(label="label"))
    assert "k" in flows.schema.names
    settled = with_settled_columns(flows)
    assert settled.schema.names == flows.schema.names[:-1]
    assert to_input_frame(settled).columns == [*generic().columns, "k"]
    assert "'k' is not a feature" in settled.notes[-1]


@pytest.mark.parametrize(
    ("heading", "values", "is_asked"),
    [("Kategorie", "ab", True), ("note", ["fine", "PortScan"], True), ("is_bad", "01", True),
     ("vlan", "12", False), ("label", "--", False)],
)  # fmt: skip
def test_a_likely_label_column_is_asked_about(saved, heading, values, is_asked):
    flows = read_flows(saved(zeek_log(f"\t{heading}", [f"\t{value}" for value in values])))
    assert flows.classes.is_null().all()
    refuse_likely_labels(flows, ReadOptions(label=""))
    if is_asked:
        with pytest.raises(InputError, match=f"--label '{heading}'"):
            refuse_likely_labels(flows, ReadOptions())
    else:
        refuse_likely_labels(flows, ReadOptions())


def test_headings_keep_their_spaces(saved):
    table = cic(1).rename(lambda name: f" {name}")
    assert to_input_frame(read_flows(saved(table))).columns == table.columns


def test_a_table_in_which_no_feature_varies_is_refused():
    with pytest.raises(InputError, match="no feature varies"):
        require_trainable(read_flows(generic().select("label", a=1, b=2.5)))


def test_the_connection_view_takes_each_meter_as_it_is(saved):
    inputs = [
        saved(zeek_log(), "conn.log"),
        saved(EVE_FLOW, "eve.json"),
        cic(1),
        read_flows(cic(0, "cic-corrected")),
    ]
    meters = [flows.schema.meter for flows in stream_flows(inputs, like=builtin_schema("connection"))]
    assert meters == ["zeek", "suricata", "cic2017", "cic-corrected"]
    with pytest.raises(InputError, match="no flow log of a known meter"):
        list(stream_flows(TABLE, like=builtin_schema("connection")))


def test_features_that_are_not_needed_are_not_parsed_but_rows_are_checked(saved, small_blocks):
    table = cic(1, labels=["BENIGN"] * 9, fwd_bytes=77)
    like, options = read_flows(table).schema, ReadOptions(needed=frozenset(["fwd_bytes"]))
    flows = read_flows(saved(table), options, like)
    assert flows.features["fwd_bytes"].to_list() == [77] * 9
    assert flows.features["idle_max"].is_null().all()
    assert flows.endpoints.equals(read_flows(table).endpoints)
    row = table.write_csv().splitlines()[1]
    later = "".join(f"{row.replace('77', cell)}\n" * 3 for cell in ("7.5", "3000000000", "2.0"))
    values = read_flows(saved(table.write_csv() + later), options, like).features["fwd_bytes"]
    assert values[9::3].to_list() == [7.5, 3e9, 2]
    for faulty in (f"1,{row}\n", f"{row[2:]}\n", f"1,{row}\n{row[2:]}\n"):
        with pytest.raises(InputError, match="line 11: found"):
            read_flows(saved(table.write_csv() + faulty), options, like)
    with pytest.raises(InputError, match="lacks 1"):
        read_flows(saved(table.drop("Idle Max")), options, like)
