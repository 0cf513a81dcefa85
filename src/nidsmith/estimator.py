"""nidsmith's detectors as a scikit-learn classifier."""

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
from nidsmith.model.model import attack_scores
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, TrainingSettings
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.flows import Flows, make_tags

_BENIGN_NAMES = ("benign", "normal")


class Detector(ClassifierMixin, BaseEstimator):
    """A classifier that calls a row an attack only above a threshold set for `false_alarms`.

    It takes numbers, NaN and infinity; encode text columns first. `benign` is the harmless class: by
    default the one called benign or normal, else the first in sorted order, such as 0 or False. The fitted
    `model_` can be saved and audited. Fitting trains five times, four of them to set the threshold.
    """

    def __init__(
        self,
        kind: str = "boost",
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
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_all_finite=False, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y has one class. To learn from benign rows alone, use nidsmith.train.")
        labels = [str(label) for label in self.classes_]
        names = list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])]))
        flows = Flows(
            Schema(UNKNOWN_METER, tuple(map(Feature, names))),
            pl.DataFrame(X, names, orient="row"),
            make_tags(len(X), pl.Series(labels).gather(indices)),
            labels[self._benign_place()],
            source="y",
        )
        self.model_ = fit_model(flows, settings)
        self._model_order = np.array([self.model_.classes.index(label) for label in labels])
        return self

    def _benign_place(self) -> int:
        classes = self.classes_.tolist()
        if self.benign is None:
            return next((k for k, label in enumerate(classes) if str(label).casefold() in _BENIGN_NAMES), 0)
        if self.benign not in classes:
            raise InputError(f"benign is {self.benign!r}, but y holds only {classes[:10]}.")
        return int(classes.index(self.benign))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shifted so that the likeliest class is the verdict: an attack class wins at the threshold."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, order="F", ensure_all_finite=False, reset=False)
        model = self.model_
        outputs = model.heads[0].scorer.predict(rows)
        by_class = attack_scores(model.namer, rows, outputs, np.ones(len(rows), bool))
        attacks = by_class - by_class.max(axis=1, keepdims=True) + model.margins(rows)[:, None]
        return softmax(np.column_stack([np.zeros(len(rows)), attacks]), axis=1)[:, self._model_order]

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, order="F", ensure_all_finite=False, reset=False)
        return self.classes_[np.argsort(self._model_order)][self.model_.judge(rows).labels]
