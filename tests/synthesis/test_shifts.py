from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tables import toy_flows

from nidsmith.features.connection import VIEW, view_features
from nidsmith.records import read_settings
from nidsmith.schema import causes
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.causes import causes_of, not_portable, set_aside
from nidsmith.schema.validity import is_valid, repair
from nidsmith.synthesis.shifts.shifting import SHIFTS, Shifter, can_shift
from nidsmith.table.arrays import to_frame
from nidsmith.table.flows import Flows, make_tags

FILES = sorted(Path(causes.__file__).with_name("shifts").glob("*.toml"))
METERS = [path.stem for path in FILES]
ROWS = 400


def random_flows(meter, seed, name="Benign"):
    schema, random = builtin_schema(meter), np.random.default_rng(seed)
    features = (replace(f, values=("a", "b")) if f.kind == "category" else f for f in schema.features)
    schema = replace(schema, features=tuple(features))
    sizes = [{"bytes": 9, "packets": 2}.get(feature.unit, 4) for feature in schema.features]
    rows = random.lognormal(sizes, 1, (ROWS, len(sizes)))
    rows[:, [name.endswith("protocol") for name in schema.names]] = 6
    rows = repair(schema, rows)
    tags, endpoints = make_tags(ROWS, [name] * ROWS), pl.DataFrame({"protocol": [6] * ROWS})
    return Flows(schema, to_frame(schema, rows), tags, endpoints=endpoints)


def connections(name, port=80, seconds=0.1, packets=(6, 5), payload=(300, 2000)):
    row = [port, 6, seconds, *packets, *payload, 0, 0]
    return Flows(
        VIEW, to_frame(VIEW, np.tile(np.array(row, float), (ROWS, 1))), make_tags(ROWS, [name] * ROWS)
    )


def shifted(flows, network=None, method="declared"):
    return Shifter(connections("Benign"), network, method).shift(flows, np.random.default_rng(0)).features


def spread(column):
    return column.quantile(0.9) / column.quantile(0.1)


@pytest.mark.parametrize("path", FILES, ids=METERS)
def test_a_file_names_only_its_meters_features(path):
    described = read_settings(path)
    lists = [*described.get("scales", {}).values(), *described.get("set_aside", {}).values()]
    named = {*described.get("portable", ()), *described.get("sets", ()), *(n for own in lists for n in own)}
    schema = builtin_schema(path.stem)
    assert named <= set(schema.names)
    assert described.get("sets", {}).keys() <= causes_of(schema).sets.keys()
    assert set_aside(schema).keys() <= not_portable(schema).keys()


@pytest.mark.parametrize("method", SHIFTS)
@pytest.mark.parametrize("meter", METERS)
def test_shifted_rows_are_valid_marked_and_repeatable(meter, method):
    attacks = random_flows(meter, 0, "DoS")
    shifter = Shifter(random_flows(meter, 1), random_flows(meter, 2), method)
    made, again = (shifter.shift(attacks, np.random.default_rng(0)) for _ in range(2))
    assert is_valid(made.schema, made.to_array()).all()
    assert made.class_counts() == {"DoS": ROWS} and not len(made.observed())
    assert made.features.equals(again.features)
    before, after = view_features(attacks), view_features(made)
    moved = [(before[name] != after[name]).mean() for name in ("conn_seconds", "conn_reply_packets")]
    assert max(moved) == 0 if method == "none" else min(moved) > 0.2


def test_meters_without_causes_are_left_alone():
    for schema in (builtin_schema("nsl-kdd"), toy_flows().schema):
        assert not can_shift(schema) and not set_aside(schema)


def test_the_server_and_the_path_vary_more_than_the_tool():
    web, login = shifted(connections("Web Attack")), shifted(connections("Brute Force", port=22))
    assert spread(web["conn_seconds"]) > 30 and spread(web["conn_reply_bytes"]) > 20
    assert spread(web["conn_sent_bytes"]) < 2.5 and spread(login["conn_reply_bytes"]) < 2.5
    assert (login["conn_port"] == 22).mean() > 0.9
    assert web.select(pl.corr("conn_reply_bytes", "conn_reply_packets", method="spearman")).item() > 0.3


def test_a_timer_is_often_kept():
    assert shifted(connections("Botnet", seconds=60))["conn_seconds"].is_between(30, 120).mean() > 0.4


def test_probes_gain_no_payload_and_some_go_unanswered():
    probes = shifted(connections("Probe", packets=(1, 1), payload=(0, 0)))
    assert probes["conn_sent_bytes"].max() == probes["conn_reply_bytes"].max() == 0
    unanswered = probes.filter(pl.col("conn_reply_packets") == 0)
    assert 0.2 < len(unanswered) / ROWS < 0.4 and set(unanswered["conn_outcome"]) == {2}


def test_only_floods_fill_the_link():
    assert shifted(connections("DDoS"))["conn_sent_packets"].max() > 10_000
    assert shifted(connections("Botnet"))["conn_sent_packets"].max() < 1000


@pytest.mark.parametrize("method", ["declared", "transport"])
def test_the_network_draws_the_rows_towards_itself(method):
    network = connections("Benign", seconds=3, payload=(300, 90_000))
    near, anywhere = shifted(connections("Web Attack"), network, method), shifted(connections("Web Attack"))
    for name in ("conn_seconds", "conn_reply_bytes"):
        assert near[name].median() > 3 * anywhere[name].median()


def test_hosts_take_the_networks_stacks():
    attacks, network = random_flows("cic-corrected", 0, "DoS"), random_flows("cic-corrected", 1)
    network = replace(network, features=network.features.with_columns(fwd_init_window=pl.lit(1234)))
    made = Shifter(attacks, network).shift(attacks, np.random.default_rng(0))
    assert set(made.features["fwd_init_window"]) == {1234}
