"""The one definition of a valid flow, and the repair that makes any row valid.

Rows are float64 arrays in the schema's order, with categories as codes.
"""

import numpy as np

from nidsmith.schema.feature import Feature
from nidsmith.schema.formula import evaluate
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema

# Meters and spreadsheets round what they write, so relations hold only to these tolerances.
# Some published files keep three digits, which is an error of up to 0.5%.
RELATIVE_TOLERANCE = 6e-3
ABSOLUTE_TOLERANCE = 1e-6
FLOAT_NOISE = 1e-10


def right_side(schema: Schema, relation: Relation, rows: np.ndarray) -> np.ndarray:
    value = evaluate(relation.tree, lambda name: rows[:, schema.index[name]])
    return np.broadcast_to(value, len(rows))


def breaks(schema: Schema, relation: Relation, rows: np.ndarray) -> np.ndarray:
    """Which rows break one relation. A missing value on either side breaks none."""
    value, limit = rows[:, schema.index[relation.feature]], right_side(schema, relation, rows)
    # The cap keeps an infinite limit from tolerating everything.
    tolerance = RELATIVE_TOLERANCE * np.minimum(np.abs(limit), 1e300) + ABSOLUTE_TOLERANCE
    with np.errstate(invalid="ignore", over="ignore"):
        excess = limit - value if relation.op == ">=" else value - limit
    return (np.abs(excess) if relation.op == "=" else excess) > tolerance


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


def bound(feature: Feature, values: np.ndarray) -> None:
    """Round and clip one feature's values in place."""
    np.clip(np.rint(values) if feature.is_whole else values, *feature.bounds, out=values)
    values += 0.0  # Rounding leaves -0.0, which turns a rate into minus infinity.


def limit_of(schema: Schema, relation: Relation, rows: np.ndarray) -> np.ndarray:
    """The right side, as the nearest value that the feature can take without breaking the relation."""
    limit = right_side(schema, relation, rows)
    if not schema[relation.feature].is_whole:
        return limit
    if relation.op == "=":
        return np.rint(limit) + 0.0
    return np.floor(limit + FLOAT_NOISE) if relation.op == "<=" else np.ceil(limit - FLOAT_NOISE) + 0.0


def enforce(schema: Schema, relation: Relation, rows: np.ndarray, column: int | None = None) -> None:
    """Move the relation's feature, or another `column`, in place, as little as makes the relation hold."""
    value = rows[:, schema.index[relation.feature] if column is None else column]
    limit = limit_of(schema, relation, rows)
    if relation.op == "=":
        value[:] = limit
    else:
        np.copyto(value, limit, where=value > limit if relation.op == "<=" else value < limit)


def repair(schema: Schema, rows: np.ndarray) -> np.ndarray:
    """Round and bound every feature, then apply the relations in order."""
    fixed = np.array(rows, dtype=np.float64, order="F")
    for feature, values in zip(schema.features, fixed.T, strict=True):
        bound(feature, values)
    for relation in schema.relations:
        enforce(schema, relation, fixed)
    return fixed
