from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading.samples import generic

from nidsmith.errors import InputError
from nidsmith.io.columns.schema_file import save_schema
from nidsmith.io.load import ReadOptions, read_flows, stream_flows
from nidsmith.io.restore import to_input_frame

ROW = pl.int_range(pl.len())
FEATURES = ("Bytes Out", "rate", "Proto")


def test_kinds():
    flows = read_flows(generic().with_columns(flag=ROW % 2 == 0, dport=ROW % 3 + 80, gap=ROW % 5 - 2))
    kinds = [(feature.kind, feature.low) for feature in flows.schema.features]
    assert kinds == [
        ("count", 0),
        ("real", 0),
        ("category", None),
        ("binary", None),
        ("code", 0),
        ("count", None),
    ]
    assert set(flows.schema["Proto"].values) == {"tcp", "udp"}
    assert flows.benign == "normal"


@pytest.mark.parametrize(
    "column",
    [
        ROW.alias("n"),
        ROW.shuffle(0).alias("n"),
        (ROW % 7).alias("Source Port"),
        (ROW % 7).alias("sensor_id"),
        pl.format("10.0.0.{}", ROW % 5).alias("peer"),
        pl.format("fe80::{}", ROW % 5).alias("peer"),
        pl.format("x{}", ROW).alias("token"),
        (1.7e12 + ROW % 9).alias("seen"),
        pl.format("2024-01-0{} 10:00", ROW % 9 + 1).alias("seen"),
        pl.col("label").replace("normal", "Benign").alias("k"),
        (ROW % 21).alias("difficulty"),
    ],
)
def test_what_is_never_a_feature(column, saved):
    table = generic().with_columns(column)
    for data in (table, saved(table)):
        flows = read_flows(data, ReadOptions(label="label"))
        assert flows.schema.names == FEATURES
        assert flows.extras.columns == table.columns[-1:]


@pytest.mark.parametrize(
    ("labels", "benign"),
    [([0, 1], "0"), ([0.0, 1.0], "0"), ([False, True], "false"), (["BENIGN", "x"], "BENIGN")],
)
def test_the_benign_label_is_found(labels, benign):
    flows = read_flows(generic(2).with_columns(label=pl.Series(labels)))
    assert flows.benign == flows.classes[0] == benign != flows.classes[1]


def test_the_finer_of_two_labels_is_the_class():
    table = generic().rename({"label": "type"}).with_columns(label=(pl.col("type") != "normal").cast(int))
    flows = read_flows(table)
    assert list(flows.class_counts()) == ["normal", "flood", "scan"]
    assert flows.schema.names == FEATURES


def test_no_labels_and_benign_only():
    assert read_flows(generic().drop("label").with_columns(y=pl.col("rate"))).classes.is_null().all()
    assert read_flows(generic().with_columns(label=pl.lit("normal"))).class_counts() == {"normal": 120}


def test_spellings_of_one_name_are_joined():
    table = generic(4).with_columns(
        Proto=pl.Series(["tcp", "TCP", " tcp", "tcp"]), label=pl.Series(["DoS", "dos", "DoS", "Normal."])
    )
    flows = read_flows(table)
    assert flows.schema["Proto"].values == ("tcp",)
    assert flows.class_counts() == {"Normal.": 1, "DoS": 3}


def test_a_stream_is_described_by_all_its_rows(saved, small_blocks, monkeypatch):
    monkeypatch.setattr("nidsmith.io.columns.describe.SURVEY_CELLS", 400)
    table = generic(400).with_columns(
        label=pl.when(ROW == 397).then(pl.lit("ok")).otherwise(pl.lit("scan")),
        late=pl.when(ROW == 333).then(0.5).otherwise(ROW % 2),
    )
    chunks = list(stream_flows(saved(table)))
    assert len(chunks) > 5
    assert {(chunk.benign, chunk.schema["late"].kind) for chunk in chunks} == {("ok", "real")}


def test_a_model_reads_as_it_was_trained():
    table = generic().rename({"label": "kind"}).with_columns(zone=pl.format("z{}", ROW % 3))
    trained = read_flows(table, ReadOptions(label="kind", benign="scan"))
    later = table.with_columns(pl.col("Proto").str.to_uppercase(), zone=7).rename({"Bytes Out": "BYTES_OUT"})
    options = ReadOptions(remembered=trained.layout)
    flows = read_flows(later.select(reversed(later.columns)), options, trained.schema)
    assert flows.schema is trained.schema
    assert flows.features["zone"][0] == "7"
    assert flows.class_counts() == trained.class_counts()
    np.testing.assert_array_equal(flows.to_array()[:, :3], trained.to_array()[:, :3])
    assert read_flows(later.drop("kind"), options, trained.schema).classes.is_null().all()
    assert len(read_flows(later, ReadOptions(label="absent"), trained.schema)) == 120


@pytest.mark.parametrize("name", ["schema.toml", "schema.json"])
def test_a_saved_schema_reads_the_same(tmp_path, name):
    table = generic().with_columns((pl.col("label") != "normal").alias('a "b".c'))
    flows = read_flows(table)
    save_schema(tmp_path / name, flows.schema, flows.layout)
    again = read_flows(table, ReadOptions(schema=tmp_path / name))
    assert (again.schema, again.layout.columns) == (flows.schema, flows.layout.columns)
    assert again.tags.equals(flows.tags)


def test_an_edited_schema(saved):
    columns = '[columns]\n"bytes out" = { name = "bits", scale = 8 }\nlabel = { role = "label" }\n'
    path = saved(f'benign = "flood"\nclasses = {{ scan = "Probe" }}\n{columns}', "schema.toml")
    flows = read_flows(generic(), ReadOptions(schema=path))
    assert flows.features.to_dict(as_series=False) == {"bits": (generic()["Bytes Out"] * 8).to_list()}
    assert list(flows.class_counts()) == ["flood", "Probe", "normal"]
    assert to_input_frame(flows).equals(generic())
    assert read_flows(generic(), ReadOptions(remembered=flows.layout), flows.schema).features.equals(
        flows.features
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [('rate = { kind = "float" }', "columns.rate.kind"), ("speed = {}", "lacks 1 of the 1 features"),
     ("rate = { scale = 0 }", "scale"), ('rate = { role = "time" }', "at least one feature")],
)  # fmt: skip
def test_a_wrong_schema(saved, entry, message):
    with pytest.raises(InputError, match=message):
        read_flows(generic(), ReadOptions(schema=saved(f"[columns]\n{entry}\n", "schema.toml")))


@pytest.mark.parametrize(
    "written",
    ["2024-01-13T12:30:00+02:00", "2024-01-13 10:30:00Z", "13.01.2024 10:30", "1/13/24 10:30 AM",
     "1705141800", "13 Jan 2024 10:30:00", "Jan 13, 2024 10:30:00.000", "1705141800000",
     "2024/01/13 10:30:00"],
)  # fmt: skip
def test_times(saved, written):
    flows = read_flows(saved(generic(3).with_columns(time=pl.lit(written))))
    assert flows.tags["time"].to_list() == [datetime(2024, 1, 13, 10, 30)] * 3


def test_a_spreadsheets_days_are_times():
    flows = read_flows(generic().with_columns(seen=45_304.4375 + ROW / 24))
    assert flows.tags["time"][1] == datetime(2024, 1, 13, 11, 30)


def test_addresses_are_ends_if_their_headings_say_so():
    hosts = pl.format("10.0.0.{}", ROW % 9)
    layout = read_flows(generic().with_columns(Client=hosts, Server=hosts, relay=hosts)).layout
    assert (layout.heading_of("src_ip"), layout.heading_of("dst_ip")) == ("Client", "Server")


def test_an_ambiguous_date_is_noted():
    assert "day first" in read_flows(generic().with_columns(time=pl.lit("01/02/2024"))).notes[0]


def test_pandas_frames():
    frame = pd.DataFrame(generic().to_dict(as_series=False)).astype(
        {"Proto": "category", "Bytes Out": "Int64"}
    )
    flows = read_flows(frame.assign(seen=pd.Timestamp("2024-01-01 02:00", tz="Etc/GMT-2")))
    np.testing.assert_array_equal(flows.to_array(), read_flows(generic()).to_array())
    assert flows.tags["time"][0] == datetime(2024, 1, 1)
