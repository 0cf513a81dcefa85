"""A single decision tree: quick and readable, but its few distinct scores make a coarse threshold."""

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.forest import fit_with
from nidsmith.detectors.trees import TreeEnsemble


def fit(examples: Examples, seed: int) -> TreeEnsemble:
    from sklearn.tree import DecisionTreeClassifier

    # Leaves of several rows give graded scores; pure leaves would leave no threshold to choose.
    return fit_with(DecisionTreeClassifier(max_depth=16, min_samples_leaf=5, random_state=seed), examples)
