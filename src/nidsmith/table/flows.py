"""An immutable table of flows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from nidsmith.errors import InputError
from nidsmith.schema.schema import Schema
from nidsmith.table.arrays import to_array, to_frame, with_categories
from nidsmith.table.layout import Layout

Origin = Literal["observed", "synthetic", "perturbed", "shifted", "episode"]
ORIGIN = pl.Enum(get_args(Origin))
TAGS = pl.Schema(
    {
        "class": pl.String(),
        "label": pl.String(),
        "time": pl.Datetime("us"),
        "origin": ORIGIN,
        "weight": pl.Float32(),
    }
)


def make_tags(
    rows: int,
    classes: pl.Series | Sequence[str] | None = None,
    labels: pl.Series | Sequence[str] | None = None,
    times: pl.Series | None = None,
    origin: Origin = "observed",
) -> pl.DataFrame:
    """What is known of each row besides its features. `labels` are the file's own; `classes` group them.

    A row's weight is how many rows it stands for: above 1 only in a sample of a larger table.
    """
    given = {"class": classes, "label": classes if labels is None else labels, "time": times}
    columns = [
        pl.Series(name, [], TAGS[name]).clear(rows) if values is None else pl.Series(name, values, TAGS[name])
        for name, values in given.items()
    ]
    constants = [pl.Series("origin", [origin], ORIGIN), pl.Series("weight", [1.0], pl.Float32)]
    return pl.DataFrame([*columns, *(constant.new_from_index(0, rows) for constant in constants)])


@dataclass(frozen=True, eq=False)
class Flows:
    """Rows with their schema.

    `features` has the schema's names and units. `tags` is made by `make_tags`. `endpoints` has those of
    ENDPOINTS that the input has. `extras` holds the cells of the columns that are neither features nor
    labels, as they were written and under the input's own headings. Both may have no columns.
    `benign` is the class of harmless rows, and `notes` say what reading left out or changed.
    """

    schema: Schema
    features: pl.DataFrame
    tags: pl.DataFrame
    benign: str = "Benign"
    extras: pl.DataFrame = field(default_factory=pl.DataFrame)
    layout: Layout = field(default_factory=Layout)
    source: str = "the table"
    notes: tuple[str, ...] = ()
    endpoints: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __len__(self) -> int:
        return self.features.height

    def __repr__(self) -> str:
        return f"Flows({len(self):,} rows, {self.features.width} features, meter {self.schema.meter!r})"

    @property
    def classes(self) -> pl.Series:
        return self.tags["class"]

    def class_counts(self) -> dict[str, int]:
        """Rows of each class: benign first, then by name."""
        counts = dict(self.classes.drop_nulls().value_counts().iter_rows())
        return {name: counts[name] for name in sorted(counts, key=lambda name: (name != self.benign, name))}

    def is_class(self, name: str) -> np.ndarray:
        return self.classes.eq_missing(name).to_numpy()

    def to_array(self, schema: Schema | None = None, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Rows by features, in the order and category codes of `schema` (by default the table's own)."""
        return to_array(schema or self.schema, self.features, dtype)

    def take(self, rows: np.ndarray) -> Flows:
        """The rows at these places, or where this mask is true."""
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        extras, ends = (frame[indices] if frame.width else frame for frame in (self.extras, self.endpoints))
        features, tags = self.features[indices], self.tags[indices]
        return replace(self, features=features, tags=tags, extras=extras, endpoints=ends)

    def observed(self) -> Flows:
        """Without made-up rows: the only rows that may be measured or set a threshold."""
        real = (self.tags["origin"] == "observed").to_numpy()
        return self if real.all() else self.take(real)

    def with_own_categories(self) -> Flows:
        """With a schema that lists the categories of these rows and no others."""
        return replace(self, schema=with_categories(self.schema, self.features))

    def with_rows(self, rows: np.ndarray, origin: Origin) -> Flows:
        """The same flows with other feature values, given as `to_array` gives them."""
        tags = self.tags.with_columns(origin=pl.lit(origin, ORIGIN))
        return replace(self, features=to_frame(self.schema, rows), tags=tags)


def concat(parts: Sequence[Flows]) -> Flows:
    """The rows of tables with the same features, under the first one's layout."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(part.schema.names != first.schema.names for part in parts):
        raise InputError("Cannot join tables with different features.")
    joined = replace(
        first,
        features=pl.concat([part.features for part in parts], how="vertical_relaxed"),
        tags=pl.concat([part.tags for part in parts]),
        extras=_stacked([part.extras for part in parts], parts),
        endpoints=_stacked([part.endpoints for part in parts], parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    return joined if all(part.schema == first.schema for part in parts) else joined.with_own_categories()


def _stacked(frames: list[pl.DataFrame], parts: Sequence[Flows]) -> pl.DataFrame:
    """A part that lacks some of the columns, or all, has empty cells there."""
    blank = next((frame[:0] for frame in frames if frame.width), None)
    if blank is None:
        return pl.DataFrame()
    filled = (f if f.width else blank.clear(len(part)) for f, part in zip(frames, parts, strict=True))
    return pl.concat(filled, how="diagonal_relaxed")
