"""Section 2.2.2: the five detectors, on rows that are scaled already, with no class weights."""

from collections.abc import Callable
from functools import partial

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import forest, knn, mlp, svm, tree
from nidsmith.model.scorer import Scorer
from nidsmith.papers.evasion.settings import EvasionSettings

# The paper gives no depth. This one matches its errors on training rows.
TREE_DEPTH = 8
# No seed changes these.
SEEDLESS = ("knn", "svm")


def fit_detector(kind: str, examples: Examples, settings: EvasionSettings, seed: int) -> Scorer:
    fits: dict[str, Callable[[Examples, int], Scorer]] = {
        "knn": partial(knn.fit, log=False),
        "tree": partial(tree.fit, max_depth=TREE_DEPTH),
        "forest": partial(forest.fit, n_estimators=settings.trees),
        "svm": partial(svm.fit, log=False, C=1.0),
        "mlp": partial(mlp.fit, log=False),
    }
    return fits[kind](examples, seed)
