"""The compiled repair must do what the one definition of validity does."""

import numpy as np
import pytest

from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.validity import enforce
from nidsmith.synthesis.program import Program


@pytest.mark.parametrize("meter", ["cic2017", "cic-corrected", "nsl-kdd", "netflow", "zeek"])
def test_compiled_relations_agree_with_numpy(meter):
    schema, random = builtin_schema(meter), np.random.default_rng(0)
    columns = np.floor(random.lognormal(1, 3, (len(schema.names), 1500)))
    expected, program = columns.T.copy(), Program(schema)
    for relation in schema.relations:
        program.enforce(relation)
        enforce(schema, relation, expected)
    program.compiled()(columns)
    assert schema.relations
    np.testing.assert_allclose(columns.T, expected, rtol=1e-12)
