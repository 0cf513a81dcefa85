"""How like real rows synthetic rows are, and whether they are more than copies."""

import math
from dataclasses import dataclass

import numpy as np

from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import is_valid
from nidsmith.table.keys import row_keys
from nidsmith.table.scaling import Scaling

MAX_AUC = 0.6
MAX_COPIES = 0.02
MIN_DISTANCE_RATIO = 0.5
MIN_HELD_OUT_ROWS = 5
MAX_COMPARED_ROWS = 2000
_FOLDS = 5
_FOREST_TREES = 100
_SHOWN_FEATURES = 4
_CORRELATED_FEATURES = 12
_LEVELS = np.linspace(0.01, 0.99, 50)


@dataclass(frozen=True)
class Distribution:
    """A feature's real and synthetic values at the same `shares` of rows."""

    feature: str
    shares: list[float]
    real: list[float]
    synthetic: list[float]


@dataclass(frozen=True)
class Correlations:
    """Spearman's, of the most varied features. `gap` is the mean difference over all pairs of features."""

    features: list[str]
    real: list[list[float]]
    synthetic: list[list[float]]
    gap: float


@dataclass(frozen=True)
class Quality:
    """Figures named `real_` are the same measure on held-out real rows.

    `auc` is how well a random forest tells synthetic from held-out rows: 0.5 is ideal. `distance` is the
    median distance to the nearest training row, on a log scale with each feature from 0 to 1.
    `column_distances` are Kolmogorov-Smirnov statistics, or total variation for categories.
    """

    training_rows: int
    held_out_rows: int
    valid: float
    real_valid: float
    auc: float
    copies: float
    real_copies: float
    distance: float
    real_distance: float
    column_distances: dict[str, float]
    correlations: Correlations
    distributions: list[Distribution]

    @property
    def distance_ratio(self) -> float:
        return self.distance / self.real_distance if self.real_distance else math.nan

    @property
    def is_novel(self) -> bool:
        """Neither copies nor slightly moved copies of the training rows."""
        return self.copies <= MAX_COPIES and self.distance >= MIN_DISTANCE_RATIO * self.real_distance


def measure_quality(
    schema: Schema, synthetic: np.ndarray, training: np.ndarray, held_out: np.ndarray, seed: int = 0
) -> Quality:
    """`synthetic` was made from `training`; `held_out` are at least 5 other real rows of the class."""
    rng, valid = np.random.default_rng(seed), float(is_valid(schema, synthetic).mean())
    synthetic, held_out = (rng.permutation(rows)[:MAX_COMPARED_ROWS] for rows in (synthetic, held_out))
    seen, scaling = row_keys(training), Scaling.fit(training)
    varied, scaled_training = _most_varied(schema, training), scaling.forward(training)
    finite_real, finite_made = _finite(held_out), _finite(synthetic)
    return Quality(
        training_rows=len(training),
        held_out_rows=len(held_out),
        valid=valid,
        real_valid=float(is_valid(schema, held_out).mean()),
        auc=_auc(held_out[: len(synthetic)], synthetic[: len(held_out)], seed),
        copies=float(np.isin(row_keys(synthetic), seen).mean()),
        real_copies=float(np.isin(row_keys(held_out), seen).mean()),
        distance=_median_distance(scaling.forward(synthetic), scaled_training),
        real_distance=_median_distance(scaling.forward(held_out), scaled_training),
        column_distances={
            feature.name: _column_distance(real, made, feature.kind == "category")
            for feature, real, made in zip(schema.features, finite_real.T, finite_made.T, strict=True)
        },
        correlations=_correlations(schema, finite_real, finite_made, varied),
        distributions=[
            Distribution(
                schema.names[p], _LEVELS.tolist(), _quantiles(held_out[:, p]), _quantiles(synthetic[:, p])
            )
            for p in varied[:_SHOWN_FEATURES]
        ],
    )


def _finite(rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(rows, nan=-1e30).clip(-1e30, 1e30)


def _most_varied(schema: Schema, rows: np.ndarray) -> list[int]:
    """Numeric features that vary: free ones first, then by their number of values."""
    variety = [len(np.unique(column)) for column in rows.T]
    indices = [p for p, feature in enumerate(schema.features) if variety[p] > 1 and not feature.is_nominal]
    return sorted(indices, key=lambda p: (schema.names[p] in schema.derived, -variety[p]))


def _quantiles(values: np.ndarray) -> list[float]:
    finite = values[np.isfinite(values)]
    return np.quantile(finite if len(finite) else [0.0], _LEVELS, method="nearest").tolist()


def _auc(real: np.ndarray, synthetic: np.ndarray, seed: int) -> float:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    rows, made = _finite(np.vstack([real, synthetic])), np.repeat([0, 1], [len(real), len(synthetic)])
    forest = RandomForestClassifier(_FOREST_TREES, random_state=seed)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
    return float(
        roc_auc_score(made, cross_val_predict(forest, rows, made, cv=folds, method="predict_proba")[:, 1])
    )


def _median_distance(rows: np.ndarray, training: np.ndarray) -> float:
    from sklearn.metrics import pairwise_distances_argmin

    nearest = training[pairwise_distances_argmin(rows.astype(float), training.astype(float))]
    return float(np.median(np.linalg.norm(rows - nearest, axis=1)))


def _column_distance(real: np.ndarray, made: np.ndarray, unordered: bool) -> float:
    # As a detector reads them: digits beyond float32 are the meter's rounding.
    values, which = np.unique(np.concatenate([real, made]).astype(np.float32), return_inverse=True)
    excess = np.bincount(
        which, np.repeat([1 / len(real), -1 / len(made)], [len(real), len(made)]), len(values)
    )
    return float(np.abs(excess).sum() / 2 if unordered else np.abs(excess.cumsum()).max())


def _correlations(schema: Schema, real: np.ndarray, made: np.ndarray, varied: list[int]) -> Correlations:
    from scipy.stats import rankdata

    def spearman(rows: np.ndarray) -> np.ndarray:
        ranks = rankdata(rows[:, varied], axis=0) - (len(rows) + 1) / 2
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
        return ranks.T @ ranks

    ours, theirs, shown = spearman(real), spearman(made), slice(_CORRELATED_FEATURES)
    pairs = np.abs(ours - theirs)[np.triu_indices(len(varied), 1)]
    return Correlations(
        [schema.names[index] for index in varied[shown]],
        ours[shown, shown].round(3).tolist(),
        theirs[shown, shown].round(3).tolist(),
        float(pairs.mean()) if len(pairs) else math.nan,
    )
