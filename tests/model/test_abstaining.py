"""A head does not judge flows without a duration unless it has seen some."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import nidsmith
from nidsmith.model.file import load_model


def connections(shortest_scan):
    """As Zeek's, where only the duration tells a scan."""
    random, rows = np.random.default_rng(0), 400
    is_scan = np.arange(rows) % 4 == 0
    duration = np.where(is_scan, shortest_scan + np.arange(rows) / 1e5, random.uniform(1, 2, rows))
    counts = [
        "orig_bytes",
        "resp_bytes",
        "missed_bytes",
        "orig_pkts",
        "orig_ip_bytes",
        "resp_pkts",
        "resp_ip_bytes",
    ]
    fixed = {"id.resp_p": 80, "proto": "tcp", "service": "http", "conn_state": "SF", "history": "S"}
    table = pl.DataFrame({"duration": duration, "label": np.where(is_scan, "Scan", "Benign")})
    return table.with_columns(
        **{name: pl.lit(value) for name, value in (fixed | dict.fromkeys(counts, 1)).items()}
    )


def scans(model, durations):
    table = connections(0).head(len(durations)).with_columns(duration=pl.Series(durations, dtype=pl.Float64))
    return model.encode(nidsmith.read_flows(table, like=model.schema))


@pytest.mark.parametrize("detector", ["boost", "tree", "knn"])
def test_a_head_abstains_on_the_kind_that_it_never_saw(detector, tmp_path):
    nidsmith.train(connections(1e-4), tmp_path / "model.nids", detector=detector, false_alarms=0.05)
    model = load_model(tmp_path / "model.nids")
    model = replace(model, heads=model.heads[:1])
    rows = scans(model, [1e-3, 0, None])
    assert model.judge(rows).alert.tolist() == (~model.unjudged(rows)).tolist() == [True, False, False]
    if detector != "knn":
        assert model.features_read == {"duration"}


def test_a_head_judges_the_kind_that_it_saw():
    model = nidsmith.train(connections(0), detector="tree", false_alarms=0.05).model
    rows = scans(model, [0])
    assert (model.judge(rows).alert[0], model.unjudged(rows)[0]) == (True, False)


def test_synthetic_rows_do_not_stand_in_for_a_kind():
    real = nidsmith.read_flows(connections(1e-4))
    made = real.take(real.is_class("Scan"))
    made = made.with_rows(made.to_array() * [name != "duration" for name in made.schema.names], "synthetic")
    model = nidsmith.train([real, made], detector="tree", false_alarms=0.05).model
    assert model.heads[0].abstains(scans(model, [0]))[0]


def test_the_rule_is_added_to_trees_once():
    model = nidsmith.train(connections(1e-4), detector="tree", false_alarms=0.05).model
    (place,) = model.heads[0].abstains_without
    assert model.heads[0].abstaining_without(place).scorer is model.heads[0].scorer
