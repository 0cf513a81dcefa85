"""What a user chooses about training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nidsmith.choices import name_and_settings
from nidsmith.errors import InputError
from nidsmith.records import NOT_IN_JSON, Record, to_plain

_TREE = "criterion max_depth max_features max_leaf_nodes min_samples_leaf min_samples_split ccp_alpha"
# Each detector's settings: those of its library that the saved scorer can follow, and that touch no file.
DETECTORS = {
    "boost": "rounds learning_rate num_leaves max_depth min_data_in_leaf lambda_l1 lambda_l2 "
    "feature_fraction bagging_fraction bagging_freq max_bin max_delta_step min_gain_to_split",
    "forest": f"n_estimators bootstrap max_samples {_TREE}",
    "tree": f"splitter {_TREE}",
    "knn": "n_neighbors log max_rows",
    "svm": "C gamma tol log max_rows",
    "mlp": "hidden_layer_sizes alpha batch_size learning_rate_init solver tol max_iter early_stopping "
    "n_iter_no_change log max_rows",
}
# Classifiers that can be made from their name and plain settings, and so be fitted again from a model file.
CLASSIFIERS = {
    "DecisionTreeClassifier": "sklearn.tree",
    "RandomForestClassifier": "sklearn.ensemble",
    "ExtraTreesClassifier": "sklearn.ensemble",
    "BaggingClassifier": "sklearn.ensemble",
    "AdaBoostClassifier": "sklearn.ensemble",
    "GradientBoostingClassifier": "sklearn.ensemble",
    "HistGradientBoostingClassifier": "sklearn.ensemble",
    "LGBMClassifier": "lightgbm",
    "XGBClassifier": "xgboost",
}
# Starts the name of any other classifier.
OWN = "own "
# Beyond these, a detector is fitted on a weighted sample. An SVM's cost grows with the square of its rows.
MAX_ROWS = {"knn": 200_000, "svm": 64_000, "mlp": 250_000}
HEAD_KINDS = ("novelty", "guard", "retrained", "travelling", "rare")
DEFAULT_FALSE_ALARMS = 0.001
SHIFT_CHOICES = ("declared", "transport", "both", "none")


@dataclass(frozen=True)
class TrainingSettings(Record):
    """`false_alarms` is the share of benign flows that may raise an alert.

    With `benign_share`, the share of benign flows in live traffic, a class gets a stricter threshold of its
    own where that raises its F1 at that share. `detector` may be given as a table of a name and settings,
    or as a classifier; it then becomes a name, beside `detector_settings` and `classifier`.
    `shift` says how attack rows are moved to other networks.
    """

    detector: str = "boost"
    false_alarms: float = DEFAULT_FALSE_ALARMS
    seed: int = 0
    benign_share: float | None = None
    class_weights: bool = True
    shift: str = SHIFT_CHOICES[0]
    without_features: tuple[str, ...] = ()
    without_heads: tuple[str, ...] = ()
    detector_settings: dict[str, Any] = field(default_factory=dict, hash=False)
    classifier: Any = field(default=None, compare=False, metadata=NOT_IN_JSON)

    def __post_init__(self) -> None:
        name, settings = name_and_settings("--detector", self.detector)
        if not isinstance(name, str):
            vars(self)["classifier"], (name, settings) = name, _recipe(name)
        vars(self).update(
            detector=name,
            detector_settings=to_plain(self.detector_settings | settings),
        )
        _check_detector(name, self.detector_settings)
        if self.shift not in SHIFT_CHOICES:
            raise InputError(f"--shift is {self.shift!r}, but must be one of {', '.join(SHIFT_CHOICES)}.")
        check_share("--false-alarms", self.false_alarms)
        check_share("--benign-share", self.benign_share)
        if not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}, but must be from 0 to {2**31 - 1}.")
        if unknown := [kind for kind in self.without_heads if kind not in HEAD_KINDS]:
            raise InputError(
                f"--without-heads is {unknown[0]!r}, but must be one of {', '.join(HEAD_KINDS)}."
            )


def as_names(names: Any) -> tuple[str, ...]:
    """One name needs no list."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def _recipe(classifier: Any) -> tuple[str, dict[str, Any]]:
    """The name and settings from which the same classifier can be made, if there are such."""
    kind = type(classifier)
    scores = any(hasattr(classifier, name) for name in ("predict_proba", "decision_function", "predict"))
    if isinstance(classifier, type) or not (hasattr(classifier, "fit") and scores):
        raise InputError(
            f"detector is {classifier!r:.60}, but must be one of {', '.join(DETECTORS)}, or an object with "
            "fit and predict_proba, such as RandomForestClassifier()."
        )
    if kind.__module__.startswith(CLASSIFIERS.get(kind.__name__, " ")):
        usual = kind().get_params()
        given = classifier.get_params(deep=False).items()
        changed = {
            key: value for key, value in given if repr(value) != repr(usual.get(key)) and key != "verbose"
        }
        if all(
            key in usual and isinstance(value, str | int | float | None) for key, value in changed.items()
        ):
            return kind.__name__, changed
    return OWN + kind.__name__, {}


def _check_detector(name: str, settings: Mapping[str, Any]) -> None:
    if name in CLASSIFIERS or name.startswith(OWN):
        return
    if name not in DETECTORS:
        raise InputError(f"There is no detector {name!r}. Choose one of {', '.join(DETECTORS)}.")
    for key, value in settings.items():
        if key not in DETECTORS[name].split():
            raise InputError(f"{name} has no setting {key!r}. It has {', '.join(DETECTORS[name].split())}.")
        if key in ("rounds", "n_neighbors", "max_rows") and not (type(value) is int and 0 < value < 2**31):
            raise InputError(f"{name}'s {key} is {value!r:.40}, but must be a whole number above 0.")
        if key == "log" and not isinstance(value, bool):
            raise InputError(f"{name}'s log is {value!r:.40}, but must be true or false.")


def check_share(option: str, share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise InputError(f"{option} is {share}, but must lie between 0 and 1. For 1%, write 0.01.")
