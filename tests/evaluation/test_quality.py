import numpy as np
from tables import toy_flows

from nidsmith.evaluation.quality import measure_quality

TRAINING, HELD_OUT, FRESH = (toy_flows(seed, {"benign": 300}) for seed in range(3))
SCHEMA = TRAINING.schema


def quality(rows):
    return measure_quality(SCHEMA, rows, TRAINING.to_array(), HELD_OUT.to_array(SCHEMA))


def test_fresh_real_rows_pass():
    found = quality(FRESH.to_array(SCHEMA))
    assert found.is_novel and found.auc < 0.6 and found.valid == 1


def test_copies_and_jittered_copies_fail():
    rows = TRAINING.to_array()
    jittered = rows * [1, 1.001, 0.999, 1]
    assert quality(rows).copies == 1 and not quality(rows).is_novel
    assert quality(jittered).copies == 0 and not quality(jittered).is_novel


def test_a_shifted_column_is_told_apart_and_named():
    found = quality(FRESH.to_array(SCHEMA) + np.array([0.5, 0, 200, 0]))
    assert found.auc > 0.95 and found.valid == 0
    assert max(found.column_distances, key=found.column_distances.get) == "size"
