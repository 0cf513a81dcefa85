from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nidsmith.schema
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.validity import is_valid, repair, violations

METERS = sorted(path.stem for path in (Path(nidsmith.schema.__file__).parent / "relations").glob("*.toml"))


def numeric_part(meter):
    schema = builtin_schema(meter)
    return schema.select([feature.name for feature in schema.features if feature.kind != "category"])


def wild_rows(schema, seed):
    """Mostly tiny values, where the special cases are, among large, negative and fractional ones."""
    rng = np.random.default_rng(seed)
    shape = (200, len(schema.features))
    return rng.uniform(-0.3, 1, shape) * rng.choice([1, 3, 3, 10, 1e3, 1e5, 1e8], shape)


@pytest.mark.parametrize("meter", METERS)
@given(seed=st.integers(0, 2**32))
def test_repair_makes_any_row_valid_and_then_leaves_it(meter, seed):
    schema = numeric_part(meter)
    fixed = repair(schema, wild_rows(schema, seed))
    assert violations(schema, fixed) == {}
    np.testing.assert_allclose(repair(schema, fixed), fixed, rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize("meter", ["cic2017", "cic-corrected"])
def test_repaired_rows_obey_flow_arithmetic(meter):
    schema = builtin_schema(meter)
    rows = repair(schema, wild_rows(schema, 0))
    flow = dict(zip(schema.names, rows[rows[:, schema.index["duration"]] > 0].T, strict=True))
    for name in ("fwd_length", "bwd_length", "length", "iat", "fwd_iat", "bwd_iat", "active", "idle"):
        assert (flow[f"{name}_min"] <= flow[f"{name}_mean"]).all()
        assert (flow[f"{name}_mean"] <= flow[f"{name}_max"]).all()
    packets = flow["fwd_packets"] + flow["bwd_packets"]
    np.testing.assert_allclose(flow["packets_per_s"] * flow["duration"] / 1e6, packets)
    np.testing.assert_allclose(flow["fwd_length_mean"] * flow["fwd_packets"], flow["fwd_bytes"])
    np.testing.assert_allclose(flow["iat_mean"] * (packets - 1), flow["duration"])
    np.testing.assert_allclose(flow["length_std"] ** 2, flow["length_variance"])
    assert (flow["iat_max"] <= flow["duration"]).all()


def test_a_wrong_rate_is_invalid():
    schema = builtin_schema("cic2017")
    rows = repair(schema, np.full((2, len(schema.features)), 50.0))
    rows[1, schema.index["packets_per_s"]] *= 1.02
    assert is_valid(schema, rows).tolist() == [True, False]
