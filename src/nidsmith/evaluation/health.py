"""What is wrong with a table before any model sees it: duplicates, conflicting labels and bad values."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys


@dataclass(frozen=True)
class BadValues:
    """Counts for one feature. `missing` covers empty cells and NaN."""

    column: str
    missing: int
    infinite: int
    out_of_range: int


@dataclass(frozen=True)
class Health:
    """`duplicates` counts rows whose features an earlier row has.

    `conflicts` counts rows whose twin has another class. `labels` are the file's own, by class.
    """

    rows: int
    unlabelled: int
    classes: dict[str, int]
    labels: dict[str, dict[str, int]]
    duplicates: int
    conflicts: int
    bad_values: tuple[BadValues, ...]
    constant_features: tuple[str, ...]


@dataclass
class HealthCheck:
    """Takes a table chunk by chunk, and keeps 16 bytes a row."""

    _keys: list[pl.DataFrame] = field(default_factory=list)
    _labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    _bad: dict[str, np.ndarray] = field(default_factory=dict)
    _values: dict[str, set[object]] = field(default_factory=dict)
    _benign: str = ""

    def add(self, flows: Flows) -> None:
        self._benign = flows.benign
        for name, label, count in flows.tags.drop_nulls("class").group_by("class", "label").len().iter_rows():
            self._labels[name, label] += count
        # Category codes differ between chunks, so the text is hashed instead.
        texts = [feature.name for feature in flows.schema.features if feature.kind == "category"]
        numeric = flows.schema.select(set(flows.schema.names) - set(texts))
        rows = flows.to_array(numeric, np.float32)
        keys = row_keys(rows) ^ (
            flows.features.select(texts).hash_rows().to_numpy() if texts else np.uint64(0)
        )
        classes = flows.classes.hash().zip_with(
            flows.classes.is_not_null(), pl.Series([None], dtype=pl.UInt64)
        )
        self._keys.append(pl.DataFrame({"key": keys, "class": classes}))
        for feature, values in zip(numeric.features, rows.T, strict=True):
            low, high = feature.bounds
            infinite = np.isinf(values)
            masks = np.isnan(values), infinite, ((values < low) | (values > high)) & ~infinite
            self._bad[feature.name] = self._bad.get(feature.name, 0) + np.array(
                list(map(np.count_nonzero, masks))
            )
        for column in flows.features:
            if len(seen := self._values.setdefault(column.name, set())) < 2:
                seen.update(map(str, column.unique().head(2)))

    def result(self) -> Health:
        rows = pl.concat(self._keys)
        twins = rows.filter(pl.col("key").is_duplicated())
        conflicts = twins.drop_nulls().filter(pl.col("class").n_unique().over("key") > 1).height
        labels: dict[str, dict[str, int]] = {}
        for name, label in sorted(self._labels, key=lambda pair: (pair[0] != self._benign, pair)):
            labels.setdefault(name, {})[label] = self._labels[name, label]
        return Health(
            rows.height,
            rows["class"].null_count(),
            {name: sum(counts.values()) for name, counts in labels.items()},
            labels,
            twins.height - twins["key"].n_unique(),
            conflicts,
            tuple(BadValues(name, *counts.tolist()) for name, counts in self._bad.items() if counts.any()),
            tuple(name for name, seen in self._values.items() if len(seen) < 2),
        )
