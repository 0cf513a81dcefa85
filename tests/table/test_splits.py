from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import toy_flows, toy_table

from nidsmith.errors import InputError
from nidsmith.io.load import read_flows
from nidsmith.table.keys import row_keys
from nidsmith.table.splits import assign_folds, split_flows


def repetitive(seed):
    """Few distinct rows, some under two labels, with times and hosts."""
    random = np.random.default_rng(seed)
    columns = {
        "timestamp": [datetime(2024, 1, 1) + timedelta(seconds=int(s)) for s in random.permutation(400)],
        "src_ip": [f"10.0.0.{host}" for host in random.integers(1, 30, 400)],
        "a": random.choice([0.0, -0.0, np.nan, *range(1, 30)], 400),
        "b": random.integers(0, 20, 400),
        "label": random.choice(["benign", "attack"], 400),
    }
    return read_flows(pl.DataFrame(columns))


@given(st.integers(0, 99), st.sampled_from(["random", "group:SRC_IP"]))
def test_identical_rows_stay_on_one_side(seed, method):
    split = split_flows(repetitive(seed), method, seed)
    assert len(split.train) + len(split.test) == 400 > len(split.train)
    assert not set(row_keys(split.train.to_array())) & set(row_keys(split.test.to_array()))


def test_identical_rows_share_a_fold():
    flows = repetitive(0)
    flows = replace(flows, tags=flows.tags.with_columns(time=None))
    table = pl.DataFrame({"key": row_keys(flows.to_array()), "fold": assign_folds(flows, 4, 0)})
    assert table.n_unique() == table["key"].n_unique() < 400


def test_rows_with_times_are_split_by_time_within_each_class():
    table = toy_table().sort("label")
    minutes = pl.duration(minutes=pl.int_range(pl.len()))
    split = split_flows(read_flows(table.with_columns(timestamp=pl.datetime(2024, 1, 1) + minutes)))
    assert (split.method, split.test.class_counts()) == ("time", {"benign": 240, "flood": 40, "scan": 12})
    for name in split.test.class_counts():
        earlier, later = (side.take(side.is_class(name)).tags["time"] for side in (split.train, split.test))
        assert earlier.max() < later.min()


def test_rows_without_times_get_a_split_that_says_it_is_random():
    assert "same attack runs" in split_flows(toy_flows()).description


def test_test_groups_are_unseen():
    hosts = pl.format("10.0.0.{}", pl.int_range(pl.len()) % 20)
    split = split_flows(read_flows(toy_table().with_columns(src_ip=hosts)), "group:src_ip")
    assert not set(split.train.extras["src_ip"]) & set(split.test.extras["src_ip"])
    assert 0.15 < len(split.test) / 1460 < 0.35


def test_a_class_of_one_row_goes_to_training():
    split = split_flows(toy_flows(sizes={"benign": 50, "flood": 1, "scan": 2}))
    assert split.test.class_counts() == {"benign": 10, "scan": 1}


@pytest.mark.parametrize(
    ("method", "cause"), [("time", "needs times"), ("group:nowhere", "no column"), ("half", "must be")]
)
def test_an_impossible_split_names_its_cause(method, cause):
    with pytest.raises(InputError, match=cause):
        split_flows(toy_flows(), method)


def heavy_repeats(seed, rows=6000):
    """A few kinds of row make up most of the traffic. Returns it, and which rows a fixed rule flags."""
    random, shares = np.random.default_rng(seed), 1 / (np.arange(400) + 4)
    kind = random.choice(400, rows, p=shares / shares.sum())
    attack = random.random(rows) < np.where(kind % 5 == 0, 0.5, 0.1)
    start = np.datetime64("2024-01-01") + np.arange(rows).astype("timedelta64[ms]") * 1000
    return read_flows(
        pl.DataFrame({"timestamp": start, "x": kind * 0.5, "label": np.where(attack, "attack", "benign")})
    )


@given(st.integers(0, 999), st.sampled_from(["time", "random"]))
def test_a_fifth_of_each_class_is_tested_however_its_rows_repeat(seed, method):
    flows = heavy_repeats(seed)
    tested = split_flows(flows, method, seed).test.class_counts()
    assert all(0.15 <= tested[name] / rows <= 0.25 for name, rows in flows.class_counts().items())


@pytest.mark.parametrize("method", ["time", "random"])
def test_rates_on_test_rows_are_those_of_fresh_rows(method):
    def missed(flows):
        """A detector that misses just the commonest kinds."""
        return (flows.features["x"].to_numpy() < 5)[flows.is_class("attack")].mean()

    flows = [heavy_repeats(seed) for seed in range(8)]
    reported = [missed(split_flows(flows[seed % 8], method, seed).test) for seed in range(80)]
    assert np.mean(reported) == pytest.approx(missed(heavy_repeats(99, 50_000)), abs=0.04)


def test_a_split_by_time_keeps_repeats_where_they_fall():
    split = split_flows(heavy_repeats(0))
    assert np.isin(row_keys(split.test.to_array()), row_keys(split.train.to_array())).mean() > 0.9
    for name in ("benign", "attack"):
        earlier, later = (side.take(side.is_class(name)).tags["time"] for side in (split.train, split.test))
        assert earlier.max() < later.min()


def test_folds_of_rows_with_times_are_blocks_with_the_latest_first():
    flows = heavy_repeats(0)
    folds = assign_folds(flows, 4, 0)[flows.is_class("benign")]
    assert (np.diff(folds) <= 0).all() and np.ptp(np.bincount(folds)) <= 1


def test_a_split_without_benign_test_rows_is_refused():
    table = toy_table().with_columns(
        src_ip=pl.format("10.0.0.{}", (pl.col("label") != "benign") * (pl.int_range(pl.len()) % 9))
    )
    with pytest.raises(InputError, match="no benign row"):
        split_flows(read_flows(table), "group:src_ip")
