"""The one definition of a valid flow, and the repair that makes any row valid.

Rows are float64 arrays in the schema's order, with categories as codes.
"""

import numpy as np

from nidsmith.schema.formula import evaluate
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema

# Meters and spreadsheets round what they write, so relations hold only to these tolerances.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6


def right_side(schema: Schema, relation: Relation, rows: np.ndarray) -> np.ndarray:
    value = evaluate(relation.tree, lambda name: rows[:, schema.index[name]])
    return np.broadcast_to(value, len(rows))


def breaks(schema: Schema, relation: Relation, rows: np.ndarray) -> np.ndarray:
    """Which rows break one relation. A missing value on either side breaks none."""
    value, limit = rows[:, schema.index[relation.feature]], right_side(schema, relation, rows)
    apart = ~np.isclose(value, limit, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
    return apart & (((value > limit) & (relation.op != ">=")) | ((value < limit) & (relation.op != "<=")))


def violations(schema: Schema, rows: np.ndarray) -> dict[str, np.ndarray]:
    """For each rule that some row breaks, which rows break it."""
    broken = {}
    for feature, value in zip(schema.features, rows.T, strict=True):
        low, high = feature.bounds
        broken[f"{feature.name} within [{low:g}, {high:g}]"] = (value < low) | (value > high)
        if feature.is_whole:
            broken[f"{feature.name} is whole"] = value > np.floor(value)
    for relation in schema.relations:
        broken[str(relation)] = breaks(schema, relation, rows)
    return {rule: mask for rule, mask in broken.items() if mask.any()}


def is_valid(schema: Schema, rows: np.ndarray) -> np.ndarray:
    return ~np.any([np.zeros(len(rows), bool), *violations(schema, rows).values()], axis=0)


def repair(schema: Schema, rows: np.ndarray) -> np.ndarray:
    """Round and bound every feature, then apply the relations in order."""
    fixed = np.array(rows, dtype=np.float64, order="F")
    for feature, value in zip(schema.features, fixed.T, strict=True):
        np.clip(np.rint(value) if feature.is_whole else value, *feature.bounds, out=value)
    for relation in schema.relations:
        value, limit = fixed[:, schema.index[relation.feature]], right_side(schema, relation, fixed)
        whole = schema[relation.feature].is_whole
        if relation.op == "=":
            value[:] = np.rint(limit) if whole else limit
        elif relation.op == "<=":
            np.copyto(value, np.floor(limit + ABSOLUTE_TOLERANCE) if whole else limit, where=value > limit)
        else:
            np.copyto(value, np.ceil(limit - ABSOLUTE_TOLERANCE) if whole else limit, where=value < limit)
    return fixed
