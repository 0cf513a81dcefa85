"""The tree ensembles of scikit-learn, LightGBM and XGBoost, read into lists of trees."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nidsmith.model.trees.importing import Tree, assemble, lightgbm_trees, scikit_learn_tree


class UnconvertibleError(Exception):
    """Its text says why, as a clause."""


class Family(NamedTuple):
    """The trees' outputs go by the classifier's classes. They are softmax margins if it is `boosted`."""

    trees: Callable[[Any], list[Tree]]
    boosted: bool


def constant(values: np.ndarray) -> Tree:
    none = np.full(1, -1)
    return Tree(none, none, none, np.zeros(1), np.zeros(1, bool), np.reshape(values, (1, -1)))


def _starts(values: np.ndarray) -> list[Tree]:
    return [constant(value)._replace(output=output) for output, value in enumerate(np.ravel(values))]


def _for_float32(tree: Tree) -> Tree:
    """Thresholds that are float64 values of the rows: such a value stays on it when both are rounded."""
    with np.errstate(over="ignore"):
        return tree._replace(threshold=tree.threshold.astype(np.float32))


def _forest(forest: Any) -> list[Tree]:
    """Bagged trees may each have seen only some classes and columns."""
    members, trees = getattr(forest, "estimators_", [forest]), []
    every = [np.arange(forest.n_features_in_)] * len(members)
    for member, columns in zip(members, getattr(forest, "estimators_features_", every), strict=True):
        count = len(forest.classes_)
        placed = np.eye(count)[member.classes_.astype(int) if len(member.classes_) < count else slice(None)]
        tree = scikit_learn_tree(member.tree_, member.tree_.value[:, 0] @ placed / len(members))
        trees.append(tree._replace(feature=columns[tree.feature.clip(0)]))
    return trees


def _adaboost(ensemble: Any) -> list[Tree]:
    count, weights = len(ensemble.classes_), ensemble.estimator_weights_
    votes = (count * np.eye(count) - 1) / (count - 1) ** 2 / weights.sum()
    return [
        scikit_learn_tree(member.tree_, weight * votes[member.tree_.value[:, 0].argmax(axis=1)])
        for member, weight in zip(ensemble.estimators_, weights, strict=False)
    ]


def _gradient_boosting(ensemble: Any) -> list[Tree]:
    trees = [
        _with_means(
            scikit_learn_tree(member.tree_, member.tree_.value[:, 0] * ensemble.learning_rate, output),
            member.tree_.weighted_n_node_samples,
        )
        for stage in ensemble.estimators_
        for output, member in enumerate(stage)
    ]
    start = ensemble._raw_predict_init(np.zeros((1, ensemble.n_features_in_), np.float32))
    return _by_class([*trees, *_starts(start)])


def _histogram_boosting(ensemble: Any) -> list[Tree]:
    if ensemble.is_categorical_ is not None:
        raise UnconvertibleError("it splits on sets of categories")

    def tree(nodes: np.ndarray, output: int) -> Tree:
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
        splits = left, nodes["right"].astype(int), nodes["feature_idx"], nodes["num_threshold"]
        return _with_means(
            Tree(*splits, nodes["missing_go_to_left"] == 0, nodes["value"][:, None], output), nodes["count"]
        )

    trees = [
        _for_float32(tree(member.nodes, k))
        for stage in ensemble._predictors
        for k, member in enumerate(stage)
    ]
    return _by_class([*trees, *_starts(ensemble._baseline_prediction)])


def _lightgbm(model: Any) -> list[Tree]:
    booster = getattr(model, "booster_", model)
    if "\ncat_boundaries=" in booster.model_to_string():
        raise UnconvertibleError("it splits on sets of categories")
    return _by_class(lightgbm_trees(booster))


def _xgboost(model: Any) -> list[Tree]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if booster is not model and hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if saved["name"] != "gbtree":
        raise UnconvertibleError(f"its booster is {saved['name']}, not gbtree")

    def tree(nodes: dict[str, Any], output: int) -> Tree:
        if any(nodes["split_type"]):
            raise UnconvertibleError("it splits on sets of categories")
        # A row goes left if it is below the condition. In a leaf, the condition is the value.
        conditions = np.array(nodes["split_conditions"], np.float32)
        left, right, feature, nan_left = (
            np.array(nodes[key])
            for key in ("left_children", "right_children", "split_indices", "default_left")
        )
        threshold = np.nextafter(conditions, np.float32(-np.inf))
        read = Tree(left, right, feature, threshold, nan_left == 0, conditions[:, None], output)
        return _with_means(read, np.array(nodes["sum_hessian"]))

    trees = list(map(tree, saved["model"]["trees"], saved["model"]["tree_info"], strict=True))
    # How the start is stored depends on the objective and the release, so it is measured.
    row = np.zeros((1, booster.num_features()), np.float32)
    margins = booster.inplace_predict(row, predict_type="margin", validate_features=False)
    return _by_class([*trees, *_starts(margins - assemble(trees).predict(row))])


def _with_means(tree: Tree, sizes: np.ndarray) -> Tree:
    """With each inner node holding the mean of its leaves, which attributions rest on."""
    value = tree.value.astype(np.float64)
    for node in np.flatnonzero(tree.left >= 0)[::-1].tolist():
        left, right = tree.left[node], tree.right[node]
        value[node] = value[left] + (value[right] - value[left]) * (sizes[right] / (sizes[node] or 1))
    return tree._replace(value=value)


def _by_class(trees: list[Tree]) -> list[Tree]:
    """A lone output is the second class's margin over the first."""
    lone = all(tree.output + tree.value.shape[1] == 1 for tree in trees)
    return [tree._replace(output=1) for tree in trees] if lone else trees


_FAMILIES = {
    "sklearn.DecisionTreeClassifier": Family(_forest, False),
    "sklearn.RandomForestClassifier": Family(_forest, False),
    "sklearn.ExtraTreesClassifier": Family(_forest, False),
    "sklearn.BaggingClassifier": Family(_forest, False),
    "sklearn.AdaBoostClassifier": Family(_adaboost, True),
    "sklearn.GradientBoostingClassifier": Family(_gradient_boosting, True),
    "sklearn.HistGradientBoostingClassifier": Family(_histogram_boosting, True),
    "lightgbm.LGBMClassifier": Family(_lightgbm, True),
    "lightgbm.Booster": Family(_lightgbm, True),
    "xgboost.XGBClassifier": Family(_xgboost, True),
    "xgboost.Booster": Family(_xgboost, True),
}


def family_of(classifier: Any) -> Family | None:
    """Told by the names of its classes, so that no library is imported. It need not be fitted."""
    member = getattr(classifier, "estimator", None)
    if member is not None and not hasattr(member, "get_n_leaves"):
        return None
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(classifier).__mro__)
    return next((_FAMILIES[name] for name in names if name in _FAMILIES), None)
