"""A random forest. Trees grow until their leaves are pure, so noisy labels make a large model."""

from typing import Any

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.baselines import finite
from nidsmith.executors import core_count
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import from_scikit_learn


def fit(examples: Examples, seed: int, **settings: Any) -> TreeEnsemble:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(**{"random_state": seed, "n_jobs": core_count(), **settings})
    forest.fit(finite(examples.rows), examples.labels, examples.weights)
    return from_scikit_learn(forest, forest.classes_, len(examples.classes))
