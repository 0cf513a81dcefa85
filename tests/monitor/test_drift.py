from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from tables import toy_flows, toy_table

import nidsmith
from nidsmith.model.baseline import Baseline
from nidsmith.monitor.drift import DriftMonitor


@pytest.fixture(scope="module")
def model():
    return nidsmith.train(toy_table(), detector="tree", false_alarms=0.01).model


def benign_rows(model, count, seed=1):
    return model.encode(toy_flows(seed, {"benign": count}))


def elsewhere(rows):
    return rows * np.array([3, 1, 3, 1], np.float32)


def notes_of(monitor, rows, batch=100, alert=False, step_seconds=1.0):
    times = pl.Series((1e15 + np.arange(len(rows)) * step_seconds * 1e6).astype("datetime64[us]"))
    parts = (slice(start, start + batch) for start in range(0, len(rows), batch))
    return [
        note for at in parts for note in monitor.update(rows[at], np.full(len(rows[at]), alert), times[at])
    ]


def test_the_rows_of_the_baseline_are_no_drift_even_in_bursts(model):
    rows = benign_rows(model, 40_000)
    rows[9_000:11_000] = elsewhere(rows[9_000:11_000])
    monitor = DriftMonitor(replace(model, baseline=Baseline.of(rows)))
    assert (notes_of(monitor, rows), monitor.finish()) == ([], ())


@pytest.mark.parametrize("batch", [100, 10**6])
def test_a_late_shift_is_told_soon_and_once(model, batch):
    rows, monitor = benign_rows(model, 30_000), DriftMonitor(model)
    assert notes_of(monitor, rows, batch) == [] and monitor.level < 0.1
    (note,) = notes_of(monitor, np.concatenate([rows, elsewhere(rows[:2000])]), batch)
    assert "size" in note and "packets" in note and monitor.level > 1
    assert notes_of(monitor, elsewhere(rows[:3000]), batch) == []


def test_drift_is_forgotten_and_told_again(model):
    rows, monitor = benign_rows(model, 12_000), DriftMonitor(model)
    assert len(notes_of(monitor, np.concatenate([elsewhere(rows[:2000]), rows] * 2))) == 2
    assert monitor.level < 0.1


@pytest.mark.parametrize("how", [{"alert": True}, {"step_seconds": 0.001}], ids=["attack", "burst"])
def test_neither_an_attack_nor_a_brief_burst_is_drift(model, how):
    rows = benign_rows(model, 3000)
    assert notes_of(DriftMonitor(model), elsewhere(rows), **how) == []


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(("factor", "words"), [(1e-3, "1,000 times smaller"), (8, "8 times larger")])
def test_a_column_in_another_unit_is_named(model, factor, words, is_format_1):
    if is_format_1:
        model = replace(model, baseline=Baseline(model.baseline.edges, model.baseline.shares))
    table = toy_table(2, {"benign": 300, "flood": 30})
    notes = nidsmith.evaluate(model, table.with_columns(pl.col("size") * factor)).notes
    assert [note for note in notes if f"'size' is out of range, about {words}" in note]
    assert not any("Drift" in note for note in nidsmith.evaluate(model, table).notes)


def test_another_day_of_a_real_host_is_no_drift_and_a_server_is(model, real_data):
    first, second = sorted((real_data / "networks" / "quiet").iterdir())
    known = nidsmith.read_flows(first)
    model = replace(model, schema=known.schema, baseline=Baseline.of(known.to_array(dtype=np.float32)))
    server = sorted((real_data / "networks" / "server-archive").rglob("conn.*"))[:3]
    streams = (model.encode(nidsmith.read_flows(data, like=known.schema)) for data in (first, second, server))
    assert [len(notes_of(DriftMonitor(model), rows)) for rows in streams] == [0, 0, 1]


def test_the_traffic_that_calibrated_a_model_is_no_drift_though_most_of_it_trained_it(model):
    unusual = toy_table(3, {"benign": 60}).with_columns(pl.col("packets", "size") / 3)
    traffic = pl.concat([toy_table(), unusual], how="vertical_relaxed")
    assert not any(
        "Drift" in note for note in nidsmith.detect(nidsmith.calibrate(model, traffic).model, traffic).notes
    )
