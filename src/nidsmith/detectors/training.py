"""From labelled flows to a Model: fit heads, score every row by a copy that never saw it, set thresholds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from nidsmith import progress
from nidsmith.detectors import novelty
from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.executors import open_executor
from nidsmith.model.calibration import set_thresholds
from nidsmith.model.drift import Baseline
from nidsmith.model.model import Head, HeadRole, Model, attack_scores
from nidsmith.model.provenance import Provenance, library_versions
from nidsmith.model.scorer import Scorer, attack_log_odds
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.thresholds import budget_shares, class_margin
from nidsmith.table.arrays import with_categories
from nidsmith.table.flows import Flows
from nidsmith.table.keys import fingerprint, row_keys
from nidsmith.table.labelled import require_trainable
from nidsmith.table.splits import assign_folds

FOLDS = 4
# From this many rows on, one fold sets the thresholds if it can be expected to hold this many false alarms.
_MANY_ROWS, _AMPLE_ALARMS = 200_000, 50
Fit = Callable[[Examples, int], Scorer]


@dataclass(frozen=True)
class HeadPlan:
    """`fit(examples, seed)` runs once for each fold and once on all rows, on threads.

    Heads other than the first divide what it leaves of the budget in proportion to `weight`.
    """

    name: str
    role: HeadRole
    fit: Fit
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A scorer fitted on all examples, and each example's outputs from a copy fitted without its fold."""

    plan: HeadPlan
    scorer: Scorer
    held_out: np.ndarray


NOVELTY = HeadPlan("novelty", "novelty", novelty.fit)


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    """A model in the making: heads can still be added, and `finish` sets their thresholds."""

    flows: Flows
    settings: TrainingSettings
    examples: Examples
    folds: np.ndarray
    heads: tuple[CrossFit, ...] = ()
    namer: Scorer | None = None
    held_out_names: np.ndarray | None = None
    steps: tuple[str, ...] = ()

    def with_heads(self, *plans: HeadPlan) -> "ModelBuilder":
        """With these heads fitted. Each replaces an earlier head of its name."""
        heads = {head.plan.name: head for head in (*self.heads, *self.cross_fit(plans))}
        return replace(self, heads=tuple(heads.values()))

    def with_step(self, description: str) -> "ModelBuilder":
        """With a line for the model's provenance."""
        return replace(self, steps=(*self.steps, description))

    def cross_fit(self, plans: Sequence[HeadPlan]) -> list[CrossFit]:
        examples, folds, seed = self.examples, self.folds, self.settings.seed
        numbers = np.unique(folds[folds >= 0])
        # Made-up rows rest in turn too. At full strength against fewer real rows, they would raise every
        # held-out score, and so the threshold.
        rests = np.where(examples.observed, folds, np.arange(len(folds)) % FOLDS)

        def held_out(plan: HeadPlan, fold: int) -> np.ndarray:
            return plan.fit(examples.take(rests != fold), seed).predict(examples.take(folds == fold).rows)

        fits = []
        with open_executor() as pool, progress.task("Training", len(plans) * (len(numbers) + 1)) as advance:
            finals = [pool.submit(plan.fit, examples, seed) for plan in plans]
            parts = [[pool.submit(held_out, plan, fold) for fold in numbers] for plan in plans]
            for plan, final, jobs in zip(plans, finals, parts, strict=True):
                scorer = final.result()
                advance(1)
                outputs = np.full((len(examples), scorer.outputs), np.nan)
                for fold, job in zip(numbers, jobs, strict=True):
                    outputs[folds == fold] = job.result()
                    advance(1)
                fits.append(CrossFit(plan, scorer, outputs))
        return fits

    def finish(self) -> Model:
        measured = self.folds >= 0
        labels = self.examples.labels[measured]
        scores = np.array([attack_log_odds(head.held_out[measured]) for head in self.heads])
        heads = tuple(
            Head(head.plan.name, head.plan.role, head.scorer, share=float(share))
            for head, share in zip(self.heads, self._shares(scores, labels), strict=True)
        )
        heads, calibration = set_thresholds(heads, scores[:, labels == 0], self.settings.false_alarms)
        real = self.examples.take(self.examples.observed).rows
        provenance = Provenance(
            self.settings,
            calibration,
            self.flows.observed().class_counts(),
            fingerprint(real),
            self.flows.layout,
            self.steps,
            library_versions(),
        )
        return Model(
            self.examples.schema,
            self.examples.classes,
            heads,
            self.namer,
            self._class_margins(scores[0] - heads[0].threshold, labels),
            Baseline.of(self.examples.take(measured & (self.examples.labels == 0)).rows),
            provenance,
            np.unique(row_keys(real)),
        )

    def held_out_alerts(self, model: Model) -> np.ndarray:
        """Which examples raise an alert in cross-validation, at the thresholds of the finished `model`.

        Thresholds of single classes are not applied. Only rows whose fold is 0 or more have a meaning.
        """
        pairs = zip(self.heads, model.heads, strict=True)
        return np.any([attack_log_odds(fit.held_out) > head.threshold for fit, head in pairs], axis=0)

    def _shares(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        others = np.array([head.plan.weight for head in self.heads[1:]])
        if not len(others):
            return np.ones(1)
        guarded = any(head.plan.role == "guard" for head in self.heads)
        return budget_shares(scores, labels, others, self.settings.false_alarms, guarded)

    def _class_margins(self, margins: np.ndarray, labels: np.ndarray) -> tuple[float, ...]:
        attack_classes = range(1, len(self.examples.classes))
        if self.held_out_names is None or self.settings.benign_share is None:
            return (0.0,) * len(attack_classes)
        named = np.where(margins > 0, self.held_out_names[self.folds >= 0], 0)
        weights = self.flows.tags["weight"].to_numpy()[self.folds >= 0].astype(np.float64)
        totals, share = np.bincount(labels, weights, len(self.examples.classes)), self.settings.benign_share
        weights[labels == 0] *= share / (1 - share) * totals[1:].sum() / totals[0]
        return tuple(
            class_margin(margins[named == k], labels[named == k] == k, weights[named == k], totals[k])
            for k in attack_classes
        )


def _held_out_folds(flows: Flows, settings: TrainingSettings) -> np.ndarray:
    """A large table is fitted twice instead of five times, unless single classes need thresholds too."""
    folds = assign_folds(flows, FOLDS, settings.seed)
    alarms = (flows.is_class(flows.benign) & (folds == 0)).sum() * settings.false_alarms
    is_ample = len(flows) >= _MANY_ROWS and alarms >= _AMPLE_ALARMS and settings.benign_share is None
    return np.where(folds > 0, -1, folds) if is_ample else folds


def start_draft(flows: Flows, settings: TrainingSettings) -> ModelBuilder:
    """Fit the main head and the namer. From benign rows alone, fit a novelty head instead."""
    flows = require_trainable(flows)
    classes = tuple(flows.class_counts())
    schema = with_categories(flows.schema, flows.features)
    examples = examples_from(flows, schema, classes, settings.class_weights)
    draft = ModelBuilder(flows, settings, examples, _held_out_folds(flows, settings))
    if len(classes) == 1:
        return draft.with_heads(NOVELTY)
    detector = import_module(f"nidsmith.detectors.{settings.detector}")
    fit_namer = getattr(detector, "fit_namer", None) if len(classes) > 2 else None
    with open_executor() as pool:
        naming = pool.submit(fit_namer, examples, settings.seed) if fit_namer else None
        draft = draft.with_heads(HeadPlan("main", "main", detector.fit))
        draft = replace(draft, namer=naming.result() if naming else None)
    if settings.benign_share is None:
        return draft
    if fit_namer:
        by_class = draft.cross_fit([HeadPlan("namer", "main", fit_namer)])[0].held_out
    else:
        by_class = attack_scores(None, examples.rows, draft.heads[0].held_out, np.ones(len(examples), bool))
    return replace(draft, held_out_names=1 + by_class.argmax(axis=1))


def fit_model(flows: Flows, settings: TrainingSettings) -> Model:
    """Synthetic and perturbed rows among `flows` are fitted on, but set no threshold."""
    return start_draft(flows, settings).finish()
