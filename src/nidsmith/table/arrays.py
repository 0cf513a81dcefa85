"""Feature tables to numeric arrays and back. A category's code is its place in the schema's list."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema


def with_categories(schema: Schema, features: pl.DataFrame) -> Schema:
    """The schema with each category's values taken from these rows, commonest first."""

    def listed(feature: Feature) -> Feature:
        counts = features[feature.name].drop_nulls().cast(pl.String).alias("value").value_counts()
        return replace(
            feature, values=tuple(counts.sort("count", "value", descending=[True, False])["value"])
        )

    return replace(schema, features=tuple(listed(f) if f.kind == "category" else f for f in schema.features))


def to_array(schema: Schema, features: pl.DataFrame, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Rows by features, column-major. Empty cells and categories that the schema lacks become NaN."""
    rows = np.empty((features.height, len(schema.features)), dtype, order="F")
    for index, feature in enumerate(schema.features):
        column = features[feature.name]
        if feature.kind == "category":
            column = column.cast(pl.String).cast(pl.Enum(feature.values), strict=False).to_physical()
        # Through float64, so that a whole number and the same number with a decimal point round alike.
        is_exact = column.dtype in (pl.Int32, pl.Float32, pl.Float64) and not column.has_nulls()
        with np.errstate(over="ignore"):
            rows[:, index] = (column if is_exact else column.cast(pl.Float64)).to_numpy()
    return rows


def to_frame(schema: Schema, rows: np.ndarray) -> pl.DataFrame:
    """The reverse of `to_array`. Columns of whole numbers become integers."""
    columns = []
    for feature, values in zip(schema.features, rows.T, strict=True):
        column = pl.Series(feature.name, values, dtype=pl.Float64)
        if feature.kind == "category":
            codes = column.fill_nan(None).cast(pl.UInt32)
            column = pl.Series(feature.name, feature.values, dtype=pl.String).gather(codes)
        elif feature.is_whole and not ((values != np.rint(values)) | (np.abs(values) > 2**53)).any():
            column = column.cast(pl.Int64)
        columns.append(column)
    return pl.DataFrame(columns)
