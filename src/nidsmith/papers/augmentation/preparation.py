"""Sections 3.1 and 3.2: cleaning, the eight classes, the 80/20 splits and the chi-squared top 32."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from sklearn.feature_selection import chi2
from sklearn.preprocessing import minmax_scale

from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.errors import InputError
from nidsmith.io.columns.catalog import key
from nidsmith.records import read_settings
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_trainable
from nidsmith.table.splits import assign_folds

PUBLISHED = read_settings(Path(__file__).with_name("published.toml"))
BOTNET = "Botnet"
TOP_FEATURES = 32
FIFTHS = 5
MIN_ROWS = 30
Extent = Literal["full", "subset", "other"]
AS_PUBLISHED, HELD_OUT = "as published", "held out"
PROTOCOLS = (AS_PUBLISHED, HELD_OUT)


@dataclass(frozen=True)
class RowCounts:
    """Counts after cleaning. `benign_share` is that of benign rows weighted to the paper's count."""

    source: str
    extent: Extent
    rows_dropped: int
    labels: dict[str, int]
    grouping: dict[str, str]
    classes: dict[str, int]
    benign_share: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class BotnetData:
    """`botnet` holds the Botnet rows of `examples`, in order. `tests` are masks, by protocol and seed."""

    examples: Examples
    botnet: Flows
    tests: dict[tuple[str, int], np.ndarray]
    benign_share: float

    @property
    def is_botnet(self) -> np.ndarray:
        return np.asarray(self.examples.labels == self.examples.classes.index(BOTNET))


def prepare(flows: Flows, seeds: Sequence[int], published: dict[str, Any]) -> tuple[BotnetData, RowCounts]:
    needed = [name for name in published["cosines"] if name not in flows.schema.index]
    if needed:
        raise InputError(
            f"{flows.source} lacks the feature {needed[0]!r} of CIC-IDS2017. Give --data that dataset."
        )
    flows = require_trainable(flows)
    sound = (
        flows.features.select(pl.all_horizontal(pl.selectors.numeric().is_finite().fill_null(False)))
        .to_series()
        .to_numpy()
    )
    clean = flows.take(sound)
    counts = clean.class_counts()
    for name in (flows.benign, BOTNET):
        if (distinct := clean.features.filter(clean.is_class(name)).head(100_000).n_unique()) < MIN_ROWS:
            raise InputError(
                f"{flows.source} has {distinct} distinct {name} rows without NaN or Infinity, but the paper "
                f"needs {MIN_ROWS} or more. In the full dataset, Botnet rows are in Friday morning's file."
            )
    dataset = _describe(clean, len(flows) - len(clean), published)
    tests = {}
    for seed in seeds:
        # The paper splits by row, so copies of a test row may be trained on. Ours keeps them together.
        tests[AS_PUBLISHED, seed] = _fifth_of_each_class(clean, seed)
        tests[HELD_OUT, seed] = assign_folds(clean, FIFTHS, seed) == 0
    examples = examples_from(clean, clean.schema, tuple(counts), balance=False)
    return BotnetData(examples, clean.take(clean.is_class(BOTNET)), tests, dataset.benign_share), dataset


def _describe(clean: Flows, dropped: int, published: dict[str, Any]) -> RowCounts:
    def plain(label: str) -> str:
        return key(label).encode("ascii", "ignore").decode()

    spellings = {plain(label): label for label in published["labels"]}
    labels: dict[str, int] = {}
    grouping = {}
    for label, name, count in clean.tags.group_by("label", "class").len().sort("label").iter_rows():
        own = spellings.get(plain(label), label)
        labels[own], grouping[own] = labels.get(own, 0) + count, name
    counts, full = clean.class_counts(), published["classes"]
    extent: Extent = "subset"
    if clean.schema.meter != "cic2017" or any(
        count > 1.01 * full.get(name, 0) for name, count in counts.items()
    ):
        extent = "other"
    elif all(counts.get(name, 0) >= 0.99 * count for name, count in full.items()):
        extent = "full"
    benign = max(full["Benign"], counts[clean.benign])
    share = benign / (benign + len(clean) - counts[clean.benign])
    return RowCounts(Path(clean.source).name, extent, dropped, labels, grouping, counts, share, clean.notes)


def _fifth_of_each_class(flows: Flows, seed: int) -> np.ndarray:
    random, test = np.random.default_rng(seed), np.zeros(len(flows), bool)
    for name in flows.class_counts():
        test[random.permutation(np.flatnonzero(flows.is_class(name)))[::FIFTHS]] = True
    return test


def top_features(examples: Examples, training: np.ndarray) -> tuple[str, ...]:
    """By chi-squared on the training rows. It takes no negative values, so columns are min-max scaled."""
    parts = np.array_split(examples.rows, 8, axis=1)  # Scaled whole, the full dataset takes gigabytes.
    scores = np.hstack([chi2(minmax_scale(part[training]), examples.labels[training])[0] for part in parts])
    best = np.argsort(np.nan_to_num(scores), kind="stable")[::-1][:TOP_FEATURES]
    return tuple(examples.schema.names[index] for index in best)


def narrowed(examples: Examples, names: Sequence[str]) -> Examples:
    schema = examples.schema.select(names)
    columns = [examples.schema.index[name] for name in schema.names]
    return replace(examples, schema=schema, rows=examples.rows.T[columns].T)
