"""Rows in the form that a user's own model was fitted on: its columns, order, units and categories."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.restore import to_input_frame
from nidsmith.model.own.families import UnconvertibleError
from nidsmith.table.arrays import to_frame
from nidsmith.table.flows import Flows

# What LightGBM calls the columns of an array.
_PLACEHOLDER = re.compile(r"Column_\d+")


@dataclass(frozen=True)
class _Pick:
    """One input of the model: a column of the table or, given `value`, whether it holds that value."""

    name: str
    index: int
    value: str | None = None


class ForeignInput:
    """A model that knows its feature names gets a frame of those. Any other gets an array of the features.

    `dtypes` are those of the user's own pandas frame, if the rows came from one.
    """

    def __init__(self, model: Any, flows: Flows, dtypes: Mapping[str, Any]) -> None:
        self._flows, self._dtypes = flows, dtypes
        self._headings = to_input_frame(flows.take(np.arange(1))).columns
        names = _feature_names(model)
        self._named = bool(names)
        self._picks = [self._find(name) for name in names] or self._in_order(
            getattr(model, "n_features_in_", 0)
        )
        self._levels = {
            index: sorted(flows.schema[name].values)
            for index, name in enumerate(self._features)
            if name and flows.schema[name].kind == "category"
        }

    @property
    def _features(self) -> list[str | None]:
        """For each column of the table, the feature that it holds."""
        columns, names = self._flows.layout.columns, self._flows.schema.names
        return [c.name if c.role == "feature" and c.name in names else None for c in columns] or [
            *names,
            None,
        ]

    def _find(self, name: str) -> _Pick:
        headings = [column.heading for column in self._flows.layout.columns]
        for spell in (str, _plain):
            for spellings in (self._headings, headings, self._features):
                known = [spell(spelling) if spelling else None for spelling in spellings]
                if spell(name) in known:
                    return _Pick(name, known.index(spell(name)))
        # Columns from pandas.get_dummies, such as service_http.
        for index in sorted(range(len(self._headings)), key=lambda index: -len(self._headings[index])):
            feature, prefix = self._features[index], f"{self._headings[index]}_"
            if feature and self._flows.schema[feature].is_nominal and name.startswith(prefix):
                return _Pick(name, index, name.removeprefix(prefix))
        raise InputError(
            f"The model reads the column {name!r}, which {self._flows.source} lacks. Pass the table that the "
            "model was fitted on, or a Pipeline that starts from these columns."
        )

    def _in_order(self, wanted: int) -> list[_Pick]:
        indices = [index for index, feature in enumerate(self._features) if feature]
        unlabelled = [
            index for index, column in enumerate(self._flows.layout.columns) if column.role != "label"
        ]
        if wanted and wanted not in (len(indices), len(unlabelled)):
            raise InputError(
                f"The model reads {wanted} unnamed columns, but {self._flows.source} has {len(indices)} "
                "features. Fit it on a DataFrame, or pass exactly its columns, in its order, and the label."
            )
        return [_Pick(self._headings[p], p) for p in (unlabelled if wanted > len(indices) else indices)]

    def plain_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each input of the model, the feature that it is, and how many of its units make the input's."""
        schema, columns = self._flows.schema, self._flows.layout.columns
        names = [self._feature_of(pick) for pick in self._picks]
        for pick, name in zip(self._picks, names, strict=True):
            if name is None or pick.value is not None or schema[name].kind == "category":
                raise UnconvertibleError(f"it reads {pick.name!r}, which is no numeric feature of the table")
        scales = [columns[pick.index].scale if columns else 1.0 for pick in self._picks]
        return np.array([schema.index[str(name)] for name in names]), np.array(scales)

    def require_features_only(self) -> None:
        if other := next((pick.name for pick in self._picks if self._feature_of(pick) is None), None):
            raise InputError(
                f"The model reads {other!r}, which is no feature of {self._flows.source}: it names rows, and "
                "does not describe them. Fit it without that column, or make it a feature with --schema."
            )

    def _feature_of(self, pick: _Pick) -> str | None:
        """A column that repeats another counts as that one."""
        columns = self._flows.layout.columns
        is_copy = columns and columns[pick.index].role == "copy"
        return columns[pick.index].name if is_copy else self._features[pick.index]

    def __call__(self, rows: np.ndarray, sources: np.ndarray) -> Any:
        flows = self._flows.take(sources)
        if not np.isfinite(rows).all():
            # Many models refuse infinity. The source row shows what the user puts in its place.
            rows = np.where(np.isfinite(rows), rows, flows.to_array())
        table = to_input_frame(replace(flows, features=to_frame(flows.schema, rows))).get_columns()
        columns = {pick.name: self._column(pick, table[pick.index]) for pick in self._picks}
        if not self._named:
            return pl.DataFrame(columns).to_numpy()
        if not find_spec("pandas"):
            return pl.DataFrame(columns)
        import pandas

        def for_pandas(pick: _Pick) -> Any:
            cells, dtype = columns[pick.name], self._dtypes.get(pick.name)
            if isinstance(dtype, pandas.CategoricalDtype):
                return pandas.Categorical.from_codes(
                    dtype.categories.get_indexer(cells.to_numpy()), dtype=dtype
                )
            if cells.dtype == pl.String:
                return pandas.Categorical(cells.to_numpy(), self._levels.get(pick.index))
            return cells.to_numpy()

        return pandas.DataFrame({pick.name: for_pandas(pick) for pick in self._picks})

    def _column(self, pick: _Pick, cells: pl.Series) -> pl.Series:
        if pick.value is not None:
            return cells.cast(pl.String).eq_missing(pick.value).cast(pl.Float64)
        if cells.dtype.is_numeric():
            return cells
        text, dtype = cells.cast(pl.String), self._dtypes.get(pick.name)
        numbers = text.cast(pl.Float64, strict=False)
        # Codes such as ports may have been read as text.
        own = getattr(getattr(dtype, "categories", None), "dtype", dtype)
        was_text = own is not None and own.kind == "O"
        return text if was_text or numbers.count() < text.count() else numbers


def _feature_names(model: Any) -> list[str]:
    """As scikit-learn, an XGBoost Booster or a LightGBM Booster gives them."""
    for attribute in ("feature_names_in_", "feature_names", "feature_name"):
        names = getattr(model, attribute, None)
        if names is not None:
            listed = [str(name) for name in (names() if callable(names) else names)]
            return [] if all(map(_PLACEHOLDER.fullmatch, listed)) else listed
    return []


def _plain(name: str) -> str:
    """LightGBM turns spaces into underscores, and users trim them."""
    return re.sub(r"[\s_]+", "", name).casefold()
