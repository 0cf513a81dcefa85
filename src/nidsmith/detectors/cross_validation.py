"""The one cross-fitting routine: each real row is scored by a copy that never saw it, nor rows made of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nidsmith import progress
from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.detectors.registry import Fit
from nidsmith.executors import open_executor
from nidsmith.model.scorer import Scorer
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import weighted_sample

# In place of a fold: the fit on all rows, which is the one that is saved.
FINAL = -2
_PILOT_ROUNDS, _PILOT_BENIGN_ROWS, _PILOT_ATTACK_ROWS = 30, 5000, 1500

# Given the mask of the real rows that a fit may see, the rows that are made up for it.
Maker = Callable[[np.ndarray], Flows]


@dataclass(frozen=True, eq=False)
class CrossFit:
    """`copies` has a scorer for each fold that was left out. `held_out` has their outputs, by row."""

    copies: dict[int, Scorer]
    held_out: np.ndarray

    @property
    def scorer(self) -> Scorer:
        return self.copies[FINAL]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Real `examples`, each with its fold, or -1 if it is never held out.

    Without `final`, only the copies are fitted. `fit_weights` stand in for the examples' own in fits, which
    leave out the rows where they are 0. `left_out` has the rows that an under-sampler took from each fit.
    Fits see the `hidden` columns as empty, so that no tree reads them.
    """

    examples: Examples
    folds: np.ndarray
    seed: int
    class_weights: bool = True
    final: bool = True
    fit_weights: np.ndarray | None = None
    made_up: Mapping[int, tuple[Examples, ...]] = field(default_factory=dict)
    left_out: Mapping[int, np.ndarray] = field(default_factory=dict)
    hidden: slice | None = None

    @property
    def measured(self) -> np.ndarray:
        return self.folds >= 0

    @property
    def fits(self) -> list[int]:
        return [FINAL] * self.final + np.unique(self.folds[self.measured]).tolist()

    def training(self, fold: int = FINAL) -> Examples:
        """What the copy without this fold is fitted on."""
        weights = self.examples.weights if self.fit_weights is None else self.fit_weights
        used = (self.folds != fold) & (weights > 0)
        used[self.left_out.get(fold, [])] = False
        rows = replace(self.examples, weights=weights).take(used)
        if self.hidden:
            rows.rows[:, self.hidden] = np.nan
        for made in self.made_up.get(fold, ()):
            rows = rows.plus(made.rows, made.labels, made.weights)
        return rows.balanced() if self.class_weights else rows

    def validation(self, fold: int) -> Examples:
        return self.examples.take(self.folds == fold)

    def with_made_up(self, make: Maker) -> CrossValidation:
        """With more rows to fit on. A class that only they have is added to the classes."""
        with open_executor() as pool:
            parts = list(pool.map(make, (self.folds != fold for fold in self.fits)))
        names = (name for part in parts for name in part.class_counts() if name != part.benign)
        examples = replace(self.examples, classes=tuple(dict.fromkeys([*self.examples.classes, *names])))
        made_up = {
            fold: (*self.made_up.get(fold, ()), examples_from(part, examples.schema, examples.classes))
            for fold, part in zip(self.fits, parts, strict=True)
        }
        return replace(self, examples=examples, made_up=made_up)

    def thinned(self, hard_rows: int, easy_rows: int, attack_rows: Sequence[int]) -> CrossValidation:
        """Fitting on the benign rows most like attacks, a sample of the others, and so many of each class."""
        examples, random = self.examples, np.random.default_rng(self.seed)
        attacks = len(examples.classes) - 1
        strata, benign = examples.labels.copy(), np.flatnonzero(examples.labels == 0)
        if len(benign) > hard_rows + easy_rows:
            some = examples.sample([_PILOT_BENIGN_ROWS] + [_PILOT_ATTACK_ROWS] * attacks, random)
            pilot = boost_trees(some.rows, some.labels > 0, np.ones(len(some)), self.seed, _PILOT_ROUNDS)
            scores = pilot.predict(examples.rows)[benign, 0]
            strata[benign[np.argpartition(-scores, hard_rows)[:hard_rows]]] = attacks + 1
        else:
            easy_rows += hard_rows
        caps = [easy_rows, *attack_rows, hard_rows]
        kept, weights = weighted_sample(strata, caps, random.random(len(strata)), examples.weights)
        return replace(self, fit_weights=np.bincount(kept, weights, len(strata)))

    def fit(self, fits: Sequence[Fit]) -> list[CrossFit]:
        """Each of `fits` runs once for each fold and once on all rows, on threads."""

        def copy(fit: Fit, fold: int) -> tuple[Scorer, np.ndarray]:
            scorer = fit(self.training(fold), self.seed)
            return scorer, scorer.predict(self.validation(fold).rows)

        folds, results = self.fits, []
        with open_executor() as pool, progress.task("Training", len(fits) * len(folds)) as advance:
            for jobs in [[pool.submit(copy, fit, fold) for fold in folds] for fit in fits]:
                result = CrossFit({}, np.full((len(self.folds), jobs[0].result()[0].outputs), np.nan))
                for fold, job in zip(folds, jobs, strict=True):
                    result.copies[fold], result.held_out[self.folds == fold] = job.result()
                    advance(1)
                results.append(result)
        return results
