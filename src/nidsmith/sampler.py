"""nidsmith's synthesizers as an imbalanced-learn sampler."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from nidsmith.errors import InputError
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.synthesis.registry import DEFAULT_METHOD, synthesizer
from nidsmith.table.flows import Flows, make_tags
from nidsmith.table.relations import with_relations


class Sampler(BaseEstimator):
    """Appends synthetic rows to X, an array or a pandas or polars frame, and their classes to y.

    `sampling_strategy` is "auto", which tops every class up to the largest, or the number of rows that each
    named class should end with. Relations are learnt from X. Text columns are categories; give ports as
    text too, or they count as quantities. Use it inside a pipeline, so that it never sees test rows.
    """

    def __init__(
        self, method: str = DEFAULT_METHOD, sampling_strategy: Any = "auto", random_state: int | None = 0
    ) -> None:
        self.method = method
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Only works out `sampling_strategy_`, the number of rows to add to each class."""
        labels = np.asarray(y)
        if labels.ndim != 1 or len(labels) != len(X) or not len(X):
            raise InputError(
                f"y has the shape {labels.shape}, but needs one class for each of {len(X)} rows."
            )
        classes, counts = np.unique(labels, return_counts=True)
        have = dict(zip(classes.tolist(), counts.tolist(), strict=True))
        wanted = (
            dict.fromkeys(have, counts.max()) if self.sampling_strategy == "auto" else self.sampling_strategy
        )
        if not isinstance(wanted, Mapping) or any(n < have.get(name, np.inf) for name, n in wanted.items()):
            raise InputError(
                f"sampling_strategy is {self.sampling_strategy!r}, but must be 'auto' or a dict that gives "
                f"classes at least the rows that they have: {have}."
            )
        self.sampling_strategy_ = {name: int(n - have[name]) for name, n in wanted.items() if n > have[name]}
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        method, labels, seed = synthesizer(self.method), np.asarray(y), self.random_state or 0
        if not self.fit(X, y).sampling_strategy_:
            return X, y
        flows = _as_flows(X, labels)
        made, sources = [], []
        for name, count in self.sampling_strategy_.items():
            real = flows.take(labels == name)
            made.append(synthesizer(method, len(real)).fit(real, seed).sample(count, seed).features)
            sources.append(np.full(count, (labels == name).argmax()))
        indices = np.concatenate([np.arange(len(labels)), *sources])
        new_y = y.iloc[indices].reset_index(drop=True) if hasattr(y, "iloc") else labels[indices]
        return _appended(X, flows, pl.concat(made)), y[indices] if isinstance(y, pl.Series) else new_y


def _columns(X: Any) -> list[np.ndarray]:
    if hasattr(X, "iloc"):
        return [
            column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
            for _, column in X.items()
        ]
    if isinstance(X, pl.DataFrame):
        return [column.to_numpy() for column in X]
    if np.ndim(X) != 2:
        raise InputError(f"X has {np.ndim(X)} dimensions, but must be a dense table of rows by features.")
    return list(np.asarray(X).T)


def _as_flows(X: Any, labels: np.ndarray) -> Flows:
    """A category's text is the number of the first row that has it, which leads back to any kind of value."""
    features, columns = [], []
    for index, values in enumerate(_columns(X)):
        name = f"x{index}"
        if values.dtype.kind in "biuf":
            values = values.astype(float)
            features.append(Feature(name, "real" if (values > np.floor(values)).any() else "count"))
        else:
            _, first, which = np.unique(values.astype(str), return_index=True, return_inverse=True)
            values = first.astype(str)[which]
            features.append(Feature(name, "category"))
        columns.append(pl.Series(name, values))
    tags = make_tags(len(labels), pl.Series(labels.astype(str)))
    flows = Flows(Schema(UNKNOWN_METER, tuple(features)), pl.DataFrame(columns), tags, source="X")
    return with_relations(flows.with_own_categories())


def _appended(X: Any, flows: Flows, made: pl.DataFrame) -> Any:
    """In X's own type, with its own column types."""
    columns = [
        real[new.cast(pl.Int64).to_numpy()]
        if feature.kind == "category"
        else new.to_numpy().astype(real.dtype)
        for feature, real, new in zip(flows.schema.features, _columns(X), made, strict=True)
    ]
    if hasattr(X, "iloc"):
        import pandas as pd

        new = pd.DataFrame(dict(enumerate(columns))).astype(dict(enumerate(X.dtypes)))
        return pd.concat([X, new.set_axis(X.columns, axis=1)], ignore_index=True)
    if isinstance(X, pl.DataFrame):
        series = (
            pl.Series(new.tolist()) if new.dtype == object else pl.Series(new, nan_to_null=True)
            for new in columns
        )
        return X.vstack(
            pl.DataFrame([new.cast(old.dtype).alias(old.name) for new, old in zip(series, X, strict=True)])
        )
    return np.vstack([X, np.column_stack(columns)])
