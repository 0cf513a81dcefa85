"""Gradient-boosted trees: one ensemble tells attack from benign, a second names the attack."""

from typing import Any

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.errors import TrainingError
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import from_lightgbm

ROUNDS = 150
_MIN_FEATURES = 8
_MAX_NAMED_ROWS = 75_000
PARAMETERS = {
    "learning_rate": 0.15,
    "num_leaves": 31,
    "max_depth": 6,
    "min_data_in_leaf": 5,
    "min_data_in_bin": 1,
    "lambda_l2": 1.0,
    "feature_fraction": 0.3,
    # Without a cap, a leaf of a few heavily weighted rows can take a huge step.
    "max_delta_step": 3.0,
    "force_col_wise": True,
    "deterministic": True,
    # Folds and heads run side by side instead, which scales better and suits a busy machine.
    "num_threads": 1,
    "verbose": -1,
}


def boost_trees(
    rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, seed: int, rounds: int, **parameters: Any
) -> TreeEnsemble:
    """Run LightGBM, by default for the log-odds of a yes-or-no target. `parameters` are LightGBM's."""
    try:
        from lightgbm import Dataset, train
    except (OSError, ImportError) as error:  # A thread that waited on a failed import gets the second.
        raise TrainingError(
            f"LightGBM cannot load a system library ({error}). Install OpenMP: 'apt install libgomp1' on "
            "Debian and Ubuntu, 'dnf install libgomp' on Fedora, 'brew install libomp' on macOS."
        ) from error
    settings: dict[str, Any] = {"objective": "binary", **PARAMETERS, "seed": seed, **parameters}
    # A narrow table has no features to spare.
    settings["feature_fraction"] = min(1.0, max(settings["feature_fraction"], _MIN_FEATURES / rows.shape[1]))
    data = Dataset(rows, targets.astype(np.float32), weight=weights)
    return from_lightgbm(train(settings, data, rounds))


def fit(examples: Examples, seed: int, rounds: int = ROUNDS, **parameters: Any) -> TreeEnsemble:
    return boost_trees(examples.rows, examples.labels > 0, examples.weights, seed, rounds, **parameters)


def fit_namer(examples: Examples, seed: int) -> TreeEnsemble:
    """One output for each attack class. Fitted on attack rows alone, and run on alerts alone."""
    attacks = examples.take(examples.labels > 0).thinned(_MAX_NAMED_ROWS, np.random.default_rng(seed))
    return boost_trees(
        attacks.rows,
        attacks.labels - 1,
        attacks.weights,
        seed,
        rounds=30,
        objective="multiclass",
        num_class=len(examples.classes) - 1,
        learning_rate=0.25,
        max_depth=4,
        feature_fraction=0.5,
    )
