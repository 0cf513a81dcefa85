"""Cheap, paired trials of what a detector gains from extra rows, scored on real rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import polars as pl

from nidsmith.detectors.boost import boost_trees
from nidsmith.detectors.examples import examples_from
from nidsmith.evaluation.confidence import Estimate
from nidsmith.model.model import attack_scores
from nidsmith.model.scorer import attack_log_odds
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.thresholds import shared_thresholds
from nidsmith.table.flows import Flows, concat
from nidsmith.table.sampling import sample_stream
from nidsmith.table.splits import assign_folds

# Rows that are scored, in all folds together, and rows that one trial is fitted on.
SCORED_BENIGN, SCORED_ATTACKS = 80_000, 30_000
FITTED_HARD, FITTED_EASY, FITTED_PER_CLASS = 2000, 3000, 1500
_PILOT_ROUNDS = 30
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Answers:
    """For held-out rows: the log-odds of an attack, and the attack class that fits best."""

    scores: np.ndarray
    names: np.ndarray


class Bench:
    """Folds of the observed rows. Of `folds` parts, the first `used` are held out in turn.

    A trial is fitted on a weighted sample of the rest that keeps the benign rows most like attacks, so its
    cost does not grow with the table. Its scores are a guide to the full detector's, not the same.
    Scoring weights a rare class up as training does, since its few labelled rows stand for more.
    """

    def __init__(self, flows: Flows, settings: TrainingSettings, folds: int, used: int) -> None:
        self.flows = sample_stream([flows.observed()], settings.seed, SCORED_BENIGN, SCORED_ATTACKS)
        self.settings, self.classes = settings, tuple(self.flows.class_counts())
        self.examples = examples_from(self.flows, self.flows.schema, self.classes, balance=True)
        self.folds, self.used = assign_folds(self.flows, folds, settings.seed), range(used)
        self.detector = import_module(f"nidsmith.detectors.{settings.detector}")
        scored = np.concatenate([np.flatnonzero(self.folds == fold) for fold in self.used])
        self.labels, self.weights = self.examples.labels[scored], self.examples.weights[scored]

    def real_rows(self, fold: int, name: str) -> Flows:
        """The rows of a class that a synthesizer may learn from while `fold` is held out."""
        return self.flows.take((self.folds != fold) & self.flows.is_class(name))

    def fitted_rows(self, fold: int) -> Flows:
        rng, labels = np.random.default_rng([self.settings.seed, fold]), self.examples.labels
        members = [np.flatnonzero((self.folds != fold) & (labels == k)) for k in range(len(self.classes))]
        # What each kept row stands for; 0 for the others.
        factor = np.zeros(len(labels))

        def keep(indices: np.ndarray, most: int) -> None:
            factor[indices] = 0
            factor[rng.permutation(indices)[:most]] = max(1, len(indices) / most)

        for k, indices in enumerate(members):
            keep(indices, FITTED_PER_CLASS if k else FITTED_HARD + FITTED_EASY)
        if len(members[0]) > FITTED_HARD + FITTED_EASY:
            sample = self.examples.take(factor > 0)
            pilot = boost_trees(
                sample.rows, sample.labels > 0, np.ones(len(sample)), self.settings.seed, _PILOT_ROUNDS
            )
            hardest_first = members[0][
                np.argsort(-pilot.predict(self.examples.rows)[members[0], 0], kind="stable")
            ]
            keep(hardest_first[:FITTED_HARD], FITTED_HARD)
            keep(hardest_first[FITTED_HARD:], FITTED_EASY)
        kept = self.flows.take(factor > 0)
        return replace(
            kept, tags=kept.tags.with_columns(pl.col("weight") * factor[factor > 0].astype(np.float32))
        )

    def answer(self, fold: int, parts: Sequence[Flows], class_weights: bool) -> Answers:
        """Fit on `parts`, which must hold nothing of `fold`, and score that fold."""
        examples = examples_from(concat(parts), self.flows.schema, self.classes, class_weights)
        rows, seed = self.examples.take(self.folds == fold).rows, self.settings.seed
        outputs = self.detector.fit(examples, seed).predict(rows)
        has_namer = len(self.classes) > 2 and hasattr(self.detector, "fit_namer")
        namer = self.detector.fit_namer(examples, seed) if has_namer else None
        by_class = attack_scores(namer, rows, outputs, np.ones(len(rows), bool))
        return Answers(attack_log_odds(outputs), 1 + by_class.argmax(axis=1))

    def verdicts(self, answers: Sequence[Answers]) -> np.ndarray:
        """The class of each scored row, under one threshold that keeps to the false-alarm budget."""
        scores = np.concatenate([part.scores for part in answers])
        benign = scores[None, self.labels == 0]
        (threshold,) = shared_thresholds(benign, np.ones(1), self.settings.false_alarms)
        return np.where(scores > threshold, np.concatenate([part.names for part in answers]), 0)

    def f1(self, verdicts: np.ndarray, name: str) -> float:
        k = self.classes.index(name)
        return float(_f1(self.labels == k, verdicts == k, self.weights))

    def gain(self, verdicts: np.ndarray, baseline: np.ndarray, names: Sequence[str]) -> Estimate:
        """The rise in the mean F1 of these classes. The interval is a paired bootstrap over rows."""
        size, rng = len(self.classes), np.random.default_rng(self.settings.seed)
        cells, which = np.unique((self.labels * size + verdicts) * size + baseline, return_inverse=True)
        counts, totals = np.bincount(which), np.bincount(which, self.weights)
        weights = np.vstack([totals, rng.poisson(counts, (_RESAMPLES, len(cells))) * totals / counts])
        truth, ours, theirs = cells // size**2, cells // size % size, cells % size
        rises = np.mean(
            [
                _f1(truth == k, ours == k, weights) - _f1(truth == k, theirs == k, weights)
                for k in map(self.classes.index, names)
            ],
            axis=0,
        )
        return Estimate(float(rises[0]), *np.quantile(rises[1:], [0.025, 0.975]).tolist())


def _f1(truth: np.ndarray, called: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 2 * (weights @ (truth & called)) / np.maximum(weights @ truth + weights @ called, 1e-9)
