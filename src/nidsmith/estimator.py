"""nidsmith's detectors as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nidsmith.detectors.training import fit_model
from nidsmith.errors import InputError
from nidsmith.io.load import ReadOptions, read_flows
from nidsmith.model.explain import importance
from nidsmith.model.model import attack_scores
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, TrainingSettings
from nidsmith.robustness.foreign import BENIGN_NAMES
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.flows import Flows, make_tags

_EXPLAINED_ROWS_PER_CLASS = 100


class Detector(ClassifierMixin, BaseEstimator):
    """A classifier that calls a row an attack only above a threshold set for `false_alarms`.

    `kind` is what `train` takes as its detector. X holds numbers, NaN and infinity. A frame with a known
    meter's columns may hold its text columns too, and the fitted `model_` then knows that meter: saved, it
    reads the meter's files and captures. `benign` is the harmless class: by default the one called benign or
    normal, else the first in sorted order, such as 0 or False. Fitting trains five times, four of them to
    set the threshold.
    """

    def __init__(
        self,
        kind: Any = "boost",
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        benign: Any = None,
        random_state: int = 0,
    ) -> None:
        self.kind = kind
        self.false_alarms = false_alarms
        self.benign = benign
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # On a toy problem with overlapping classes, keeping to the budget costs accuracy.
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        settings = TrainingSettings(self.kind, self.false_alarms, self.random_state)
        flows, numbers = _of_known_meter(X), {"dtype": np.float32, "ensure_all_finite": False}
        checks = numbers if flows is None else numbers | {"dtype": None}
        X, y = validate_data(self, X, y, ensure_min_samples=2, **checks)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y has one class. To learn from benign rows alone, use nidsmith.train.")
        labels = [str(label) for label in self.classes_]
        names = list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])]))
        if flows is None:
            features = pl.DataFrame(X, names, orient="row")
            flows = Flows(Schema(UNKNOWN_METER, tuple(map(Feature, names))), features, pl.DataFrame())
        tags, benign = make_tags(len(X), pl.Series(labels).gather(indices)), labels[self._benign_place()]
        layout = replace(flows.layout, benign=benign)
        flows = replace(flows, tags=tags, benign=benign, layout=layout, source="y")
        self.model_ = fit_model(flows, settings)
        order = np.random.default_rng(self.random_state).permutation(len(flows))
        some = [order[indices[order] == k][:_EXPLAINED_ROWS_PER_CLASS] for k in range(len(labels))]
        self._explained = self.model_.encode(flows.take(np.concatenate(some)))
        self._model_order = np.array([self.model_.classes.index(label) for label in labels])
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in what drives the alerts on training rows, every class counting alike."""
        check_is_fitted(self)
        model = self.model_
        shares, columns = importance(model, self._explained), model.provenance.layout.columns
        names = [column.name * (column.role == "feature") for column in columns] or model.schema.names
        return np.array([shares.get(name, 0.0) for name in names])

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model = self.model_
        if model.schema.meter == UNKNOWN_METER:
            return validate_data(self, X, dtype=np.float32, order="F", ensure_all_finite=False, reset=False)
        if not hasattr(X, "columns"):
            rows = validate_data(self, X, dtype=None, ensure_all_finite=False, reset=False)
            X = pl.DataFrame(dict(zip(self.feature_names_in_, rows.T.tolist(), strict=True)))
        return model.encode(read_flows(X, ReadOptions(remembered=model.provenance.layout), model.schema))

    def _benign_place(self) -> int:
        classes = self.classes_.tolist()
        if self.benign is None:
            return next((k for k, label in enumerate(classes) if str(label).casefold() in BENIGN_NAMES), 0)
        if self.benign not in classes:
            raise InputError(f"benign is {self.benign!r}, but y holds only {classes[:10]}.")
        return int(classes.index(self.benign))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shifted so that the likeliest class is the verdict: an attack class wins at the threshold."""
        rows = self._rows(X)
        model = self.model_
        outputs = model.heads[0].scorer.predict(rows)
        by_class = attack_scores(model.namer, rows, outputs, np.ones(len(rows), bool))
        attacks = by_class - by_class.max(axis=1, keepdims=True) + model.margins(rows)[:, None]
        return softmax(np.column_stack([np.zeros(len(rows)), attacks]), axis=1)[:, self._model_order]

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.classes_[np.argsort(self._model_order)][self.model_.judge(rows).labels]


def _of_known_meter(X: Any) -> Flows | None:
    """X as flows, row for row, if its columns are those of a meter that nidsmith knows."""
    if not hasattr(X, "columns"):
        return None
    try:
        flows = read_flows(X)
    except InputError:
        return None
    is_whole = len(flows) == len(X) and len(flows.layout.columns) == len(X.columns)
    return flows if is_whole and flows.schema.meter != UNKNOWN_METER else None
