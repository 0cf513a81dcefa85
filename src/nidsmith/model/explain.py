"""Which features drove an alert."""

import numpy as np
import polars as pl

from nidsmith.model.model import Head, Model
from nidsmith.model.trees.ensemble import TreeEnsemble

_IMPORTANCE_ROWS_PER_CLASS = 100


def contributions(model: Model, rows: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Rows by features: how far each feature pushed the row's head (`Verdicts.head`) towards an alert."""
    shares = np.zeros(rows.shape)
    for index in np.unique(heads):
        head, own = model.heads[index], heads == index
        if isinstance(head.scorer, TreeEnsemble):
            shares[own] = head.scorer.contributions(rows[own])
        else:
            shares[own] = _drop_when_typical(head, rows[own], np.array(model.baseline.medians))
    return shares


def _drop_when_typical(head: Head, rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """For any scorer, at one pass per feature: the fall in score with that feature at its benign median."""
    before, shares = head.log_odds(rows), np.zeros(rows.shape)
    for feature, value in enumerate(typical):
        differs = rows[:, feature] != value
        if differs.any():
            changed = rows[differs]
            changed[:, feature] = value
            shares[differs, feature] = before[differs] - head.log_odds(changed)
    return shares


def driving_features(model: Model, rows: np.ndarray, heads: np.ndarray, count: int = 3) -> pl.Series:
    """For each row, a list of the names of its strongest features."""
    strongest = np.argsort(-contributions(model, rows, heads), axis=1, kind="stable")[:, :count]
    names = pl.Series("features", model.schema.names).gather(strongest.ravel())
    return names.reshape(strongest.shape).arr.to_list()


def importance(model: Model, rows: np.ndarray, seed: int = 0) -> dict[str, float]:
    """Each feature's share in what drove the alerts among these rows, every class counting alike."""
    verdicts, random = model.judge(rows), np.random.default_rng(seed)
    total = np.zeros(rows.shape[1])
    for label in np.unique(verdicts.labels[verdicts.alert]):
        some = random.permutation(np.flatnonzero(verdicts.labels == label))[:_IMPORTANCE_ROWS_PER_CLASS]
        pushes = np.maximum(contributions(model, rows[some], verdicts.head[some]), 0).sum(axis=0)
        total += pushes / (pushes.sum() or 1)
    ranked = [index for index in np.argsort(-total, kind="stable") if total[index] > 0]
    return {model.schema.names[index]: float(total[index] / total.sum()) for index in ranked}
