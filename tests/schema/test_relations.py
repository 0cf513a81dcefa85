import numpy as np
import pytest

from nidsmith.io.load import read_flows
from nidsmith.schema.feature import Feature
from nidsmith.schema.learning import learn_relations
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import breaks


@pytest.mark.parametrize(
    "name", ["cic-ids2017/subset.csv.gz", "cic-ids2017-corrected", "nsl-kdd/KDDTrain+.txt"]
)
def test_each_relation_holds_on_its_meters_real_rows(real_data, name):
    flows = read_flows(real_data / name)
    schema, rows = flows.schema, flows.to_array()
    assert schema.relations
    assert [str(rule) for rule in schema.relations if breaks(schema, rule, rows).mean() > 0.002] == []


def test_laws_are_learnt_and_chance_is_not():
    random = np.random.default_rng(0)
    sent, received, noise = random.integers(1, 9999, (3, 2000))
    seconds = random.lognormal(0, 1, 2000)
    counts = (Feature(name, "count") for name in ("sent", "received", "noise", "total"))
    schema = Schema("unknown", (*counts, Feature("seconds"), Feature("rate")))
    rows = np.column_stack([sent, received, noise, sent + received, seconds, sent / seconds])
    learnt = learn_relations(schema, rows).relations
    assert {rule.feature: rule.inputs for rule in learnt} == {
        "total": {"sent", "received"},
        "rate": {"sent", "seconds"},
    }
