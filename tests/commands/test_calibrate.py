import polars as pl
import pytest
from tables import toy_table

import nidsmith

COMMON = toy_table(77, {"benign": 40}).with_columns(packets=pl.lit(10, pl.Int64), seconds=1.0)


def repetitive(seed, benign, attacks=0):
    """Four fifths of the benign rows are the same forty, day after day."""
    # The attacks are like the rare benign rows, so that scores are graded.
    rare = toy_table(seed, {"benign": benign // 5 + attacks})
    rare = rare.with_columns(label=pl.Series(["flood"] * attacks + ["benign"] * (benign // 5)))
    return pl.concat([rare, COMMON.sample(benign * 4 // 5, with_replacement=True, seed=seed)])


@pytest.fixture(scope="module")
def model():
    return nidsmith.train(repetitive(0, 5000, 200), false_alarms=0.05).model


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_budget_holds_on_fresh_traffic_that_repeats_training_rows(model, seed):
    result = nidsmith.calibrate(model, repetitive(seed, 20_000), false_alarms=0.01)
    assert result.calibration.benign_rows == 20_000
    fresh = nidsmith.evaluate(result.model, repetitive(seed + 10, 40_000, 50)).scores.metrics
    assert fresh.false_alarm_rate.value == pytest.approx(0.01, rel=0.25)


def test_the_training_data_sets_no_threshold(model):
    with pytest.raises(nidsmith.InputError, match="no new benign rows"):
        nidsmith.calibrate(model, repetitive(0, 5000, 200))
    both = pl.concat([repetitive(0, 5000, 200), repetitive(1, 500)])
    assert nidsmith.calibrate(model, both).calibration.benign_rows == pytest.approx(500, rel=0.2)
