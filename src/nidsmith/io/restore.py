"""Flows back in the columns and units that they were read from."""

import polars as pl

from nidsmith.io.write import REPEAT_SUFFIX
from nidsmith.table.flows import Flows
from nidsmith.table.layout import Column


def to_input_frame(flows: Flows) -> pl.DataFrame:
    """The input's own columns, order, units and labels. Cells that the rows never had are empty."""
    columns = flows.layout.columns or (
        *(Column(name, name=name) for name in flows.schema.names),
        Column("label", "label"),
    )
    restored: dict[str, pl.Series] = {}
    for index, column in enumerate(columns):
        name = column.heading if column.written is None else column.written
        name = f"{name}{REPEAT_SUFFIX}{index}" if name in restored else name
        restored[name] = _values(flows, column)
    return pl.DataFrame(restored)


def _values(flows: Flows, column: Column) -> pl.Series:
    if column.role == "label":
        return flows.tags["label"]
    if column.role in ("feature", "copy") and column.name in flows.features:
        values = flows.features[column.name]
        if column.scale != 1:
            return values / column.scale
        return _as_whole(values) if flows.schema[column.name].is_whole else values
    if len(column.verdicts) == 2:
        is_attack = (flows.classes != flows.benign).cast(pl.UInt8)
        return pl.Series(column.verdicts).gather(is_attack)
    if column.heading in flows.extras:
        return flows.extras[column.heading]
    return pl.Series(dtype=pl.String).clear(len(flows))


def _as_whole(values: pl.Series) -> pl.Series:
    """Floats as integers, if that loses nothing."""
    if not values.dtype.is_float():
        return values
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).eq_missing(values).all() else values
