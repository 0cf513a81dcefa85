"""A fitted classifier as a Scorer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nidsmith.errors import InputError
from nidsmith.model.model import Model
from nidsmith.model.own.families import UnconvertibleError, constant, family_of
from nidsmith.model.scaled.scorer import softmax
from nidsmith.model.scorer import Scorer
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import Tree, assemble

NO_TREES = "it is no tree ensemble of scikit-learn, LightGBM or XGBoost"
# Some libraries compare in float64, so a value within a float32 step of a threshold may take the other side.
# A setting that the trees do not show changes far more rows.
_STRAY_SHARE = 0.02
_BLOCK = 50_000


@dataclass(frozen=True, eq=False)
class ClassTrees:
    """Trees with an output for each of a classifier's classes: softmax margins if `boosted`, else shares."""

    trees: list[Tree]
    boosted: bool

    @classmethod
    def of(cls, classifier: Any, rows: np.ndarray, probabilities: np.ndarray) -> ClassTrees:
        """Raises UnconvertibleError unless the trees give the classifier's own `probabilities` for `rows`."""
        family = family_of(classifier)
        if family is None:
            raise UnconvertibleError(NO_TREES)
        found = cls(family.trees(classifier), family.boosted)
        ours = assemble(found.trees).predict(rows)
        ours = softmax(ours) if found.boosted else ours
        if ours.shape != probabilities.shape or (
            (np.abs(ours - probabilities).max(axis=1) > 1e-4).mean() > _STRAY_SHARE
        ):
            raise UnconvertibleError("with its settings, its scores are not the plain sum of its trees")
        return found

    def mixed(self, matrix: np.ndarray, offsets: np.ndarray | None = None) -> TreeEnsemble:
        """The ensemble whose outputs are these times `matrix`, plus `offsets`."""
        trees = [
            tree._replace(value=tree.value @ matrix[tree.output :][: tree.value.shape[1]], output=0)
            for tree in self.trees
        ]
        start = constant(np.zeros(matrix.shape[1]) if offsets is None else offsets)
        return assemble([tree for tree in (*trees, start) if tree.value.any()] or [start])


@dataclass(frozen=True, eq=False)
class InMemory(Scorer):
    """Scores by the user's own object. `reason` says why that is not converted."""

    kind: ClassVar[str] = "in memory"
    score: Callable[[np.ndarray], np.ndarray]
    width: int
    name: str
    reason: str

    @property
    def outputs(self) -> int:
        return self.width

    def predict(self, rows: np.ndarray) -> np.ndarray:
        blocks = (self.score(rows[start : start + _BLOCK]) for start in range(0, len(rows), _BLOCK))
        return np.concatenate([np.empty((0, self.width)), *blocks])

    def check(self, feature_count: int) -> None:
        """It never comes from a file."""

    def arrays(self) -> dict[str, np.ndarray]:
        raise InputError(unsaved(self.name, self.reason))


def why_unsaved(model: Model) -> list[str]:
    """Nothing, unless the model works only in memory."""
    scorers = (model.namer, *(head.scorer for head in model.heads))
    return [unsaved(each.name, each.reason) for each in scorers if isinstance(each, InMemory)][:1]


def unsaved(name: str, reason: str) -> str:
    return (
        f"The {name} cannot be saved or proved, because {reason}, and a model file holds arrays, never code. "
        "It works in memory, as the `model` of what `run` returns, or `train` without `out`."
    )
