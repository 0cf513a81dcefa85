"""What the training rows, and no others, say about a table's columns."""

from dataclasses import replace

import polars as pl

from nidsmith.schema.schema import UNKNOWN_METER
from nidsmith.table.flows import Flows
from nidsmith.table.layout import Layout

# Below this many rows, a column can look like the label by chance.
_FEW_ROWS = 20
_FEW_VALUES = 64


def with_settled_columns(training: Flows) -> Flows:
    """Without guessed features that restate the label, and with a layout that marks those never empty."""
    is_guessed = training.schema.meter == UNKNOWN_METER and training.layout.format == Layout.format
    is_read = is_guessed and bool(training.layout.columns)
    leaks = [column.name for column in training.features if is_read and _restates(column, training)]
    if len(leaks) == training.features.width:
        leaks = []
    filled = {column.name for column in training.features if not column.has_nulls()}
    columns = tuple(
        replace(column, role="ignored", name="")
        if column.role == "feature" and column.name in leaks
        else replace(column, filled=column.role == "feature" and column.name in filled)
        for column in training.layout.columns
    )
    settled = replace(training, layout=replace(training.layout, columns=columns))
    if not leaks:
        return settled
    notes = tuple(f"{name!r} is not a feature: on the training rows it restates the label." for name in leaks)
    return replace(
        settled,
        schema=training.schema.select(set(training.schema.names) - set(leaks)),
        features=training.features.drop(leaks),
        extras=pl.DataFrame([*training.extras, *(training.features[name] for name in leaks)]),
        notes=training.notes + notes,
    )


def _restates(values: pl.Series, flows: Flows) -> bool:
    """Whether the column renames the classes, or names kinds of attack beside one value for benign rows.

    A number must also be a code, from -1 to 64: a size or a port that happens to tell the classes apart
    is a measurement.
    """
    if len(values) < _FEW_ROWS or values.head(500).n_unique() > _FEW_VALUES:
        return False
    rows = pl.DataFrame({"value": values, "class": flows.classes}).drop_nulls("class").unique()
    kinds, distinct = rows["class"].n_unique(), rows["value"].n_unique()
    if not 1 < distinct <= _FEW_VALUES or kinds < 2 or 2 * distinct > len(values):
        return False
    if values.dtype.is_numeric() and not rows["value"].cast(pl.Float64).is_between(-1, _FEW_VALUES).all():
        return False
    benign = rows.filter(pl.col("class") == flows.benign)["value"]
    sets_benign_apart = len(benign) == 1 and rows["value"].eq_missing(benign[0]).sum() == 1
    return rows.height == kinds == distinct or (
        sets_benign_apart and (rows.height == kinds or values.dtype == pl.String)
    )
