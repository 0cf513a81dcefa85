import numpy as np
import polars as pl
import pytest
from tables import toy_flows

from nidsmith.table.sampling import sample_stream

FLOWS = toy_flows(sizes={"benign": 5000, "flood": 2000, "scan": 30})


def sample(chunks):
    parts = np.array_split(np.arange(len(FLOWS)), chunks)
    return sample_stream((FLOWS.take(part) for part in parts), 0, benign_rows=500, attack_rows=200)


def test_keeps_rare_rows_and_weights_the_rest():
    kept = sample(20)
    totals = dict(kept.tags.group_by("class").agg(pl.col("weight").sum()).iter_rows())
    assert kept.class_counts() == {"benign": 500, "flood": 170, "scan": 30}
    assert totals == pytest.approx(FLOWS.class_counts(), rel=1e-4)
    assert "700 of 7,030" in kept.notes[-1]


def test_does_not_depend_on_the_chunks():
    assert sample(1).features.equals(sample(50).features)


def test_leaves_a_table_that_fits_alone():
    assert sample_stream([FLOWS], 0) is FLOWS
