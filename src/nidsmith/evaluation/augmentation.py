"""Whether synthetic rows help a detector: candidates against baselines, at one false-alarm rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nidsmith.detectors.cross_validation import CrossFit, CrossValidation, Maker
from nidsmith.detectors.examples import examples_from
from nidsmith.detectors.registry import learner
from nidsmith.detectors.training import held_out_names
from nidsmith.evaluation.confidence import Estimate, proportion
from nidsmith.evaluation.quality import MAX_COMPARED_ROWS, MIN_HELD_OUT_ROWS, Quality, measure_quality
from nidsmith.model.scorer import attack_log_odds
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.thresholds import shared_thresholds
from nidsmith.synthesis.base import Synthesizer
from nidsmith.synthesis.registry import synthesizer
from nidsmith.table.flows import Flows, concat
from nidsmith.table.sampling import sample_stream
from nidsmith.table.splits import assign_folds, draw_held_out

NOTHING, CLASS_WEIGHTS = "none", "class weights"
_MIN_ADDED, _MAX_ADDED = 500, 10_000
BRIDGED_BELOW = 100
# Rare is under this share of the largest class, or under _FEW_ROWS and half of it; never over _MANY_ROWS.
_RARE_SHARE, _FEW_ROWS, _MANY_ROWS = 0.05, 200, 5000
# Rows that are scored, in all folds together, and rows that the trials' fits are drawn from.
_SCORED_BENIGN, _SCORED_ATTACKS = 80_000, 30_000
_FITTED_HARD, _FITTED_EASY, _FITTED_PER_CLASS = 1500, 1500, 600
_RESAMPLES = 1000


@dataclass(frozen=True)
class Candidate:
    """If `bridged`, a small class gets half from SMOTE, which fills the gaps between its few rows."""

    method: Synthesizer
    multiple: int
    bridged: bool = False

    def maker(self, flows: Flows, names: Sequence[str], seed: int) -> Maker:
        """Rows for these classes, learnt anew from the real rows that each fit may see."""

        def rows_of(name: str, seen: np.ndarray) -> Flows:
            member = flows.is_class(name)
            real, size = flows.take(member & seen), int(member.sum())
            count = min(max(self.multiple * size, _MIN_ADDED * self.multiple**0.5), _MAX_ADDED)
            methods = [synthesizer(self.method, len(real))]
            methods += [synthesizer("smote")] * (self.bridged and len(real) < BRIDGED_BELOW)
            # At full strength against fewer real rows, they would raise every held-out score.
            each = int(count * len(real) / size) // len(methods)
            return concat([m.fit(real, seed).sample(each, seed) for m in methods]) if len(real) else real

        return lambda seen: concat([rows_of(name, seen) for name in names])


@dataclass(frozen=True)
class Trial:
    """`f1` is by strengthened class, and `gain` the rise in its mean over class weights alone.

    `macro_f1` covers every attack class, to show harm done to the others.
    """

    method: str
    multiple: int
    f1: dict[str, float]
    mean_f1: float
    macro_f1: float
    false_alarm_rate: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Augmentation:
    """If synthetic rows were kept, `added` counts them by class, and `chosen` is their trial."""

    rare: dict[str, int]
    added: dict[str, int] = field(default_factory=dict)
    chosen: Trial | None = None
    trials: tuple[Trial, ...] = ()
    quality: dict[str, Quality] = field(default_factory=dict)
    quality_method: str = ""
    notes: tuple[str, ...] = ()


def rare_classes(flows: Flows) -> dict[str, int]:
    """The attack classes that have few rows beside the largest class, and their numbers of rows."""
    counts = flows.observed().class_counts()
    largest = max(counts.values(), default=0)
    limit = min(max(_RARE_SHARE * largest, min(_FEW_ROWS, largest / 2)), _MANY_ROWS)
    return {name: count for name, count in counts.items() if name != flows.benign and count < limit}


class ModelSelection:
    """Paired trials on the same folds, of which the first `used` are held out in turn.

    Each is fitted on a weighted sample, so its cost does not grow with the table, and its scores are a guide
    to the full detector's. Scoring weights a rare class up as training does: its few rows stand for more.
    """

    def __init__(
        self, flows: Flows, settings: TrainingSettings, folds: int, used: int, rare: Sequence[str]
    ) -> None:
        self.flows = sample_stream([flows.observed()], settings.seed, _SCORED_BENIGN, _SCORED_ATTACKS)
        self.settings, self.classes = settings, tuple(self.flows.class_counts())
        examples = examples_from(self.flows, self.flows.schema, self.classes)
        numbers = assign_folds(self.flows, folds, settings.seed)
        whole = CrossValidation(examples, np.where(numbers < used, numbers, -1), settings.seed, final=False)
        # Against a thinned class, rows that were learnt from all of it would seem to help.
        caps = [_MANY_ROWS if name in rare else _FITTED_PER_CLASS for name in self.classes[1:]]
        self.validation = whole.thinned(_FITTED_HARD, _FITTED_EASY, caps)
        self.labels = examples.labels[whole.measured]
        self.weights = examples.balanced().weights[whole.measured]
        self.learner = learner(settings)
        (main,) = self.validation.fit([self.learner.fit])
        # A separate namer is fitted once for all trials: synthetic rows change detection far more than names.
        self.names = held_out_names(self.validation, main, self.learner.fit_namer)
        self.weighted = self._verdicts(self.validation, main)

    def weakest(self, names: Sequence[str], below: float) -> list[str]:
        """Those of the classes whose F1 with class weights is under `below`, lowest first."""
        f1 = {name: self._f1(self.weighted, name) for name in names}
        return sorted((name for name in names if f1[name] < below), key=f1.__getitem__)

    def baselines(self, names: Sequence[str]) -> list[Trial]:
        plain = self._verdicts(replace(self.validation, class_weights=False))
        return [self._trial(NOTHING, 0, plain, names), self._trial(CLASS_WEIGHTS, 0, self.weighted, names)]

    def trial(self, candidate: Candidate, names: Sequence[str]) -> Trial:
        """Raises TrainingError if the method diverges."""
        validation = self.validation.with_made_up(candidate.maker(self.flows, names, self.settings.seed))
        return self._trial(candidate.method.name, candidate.multiple, self._verdicts(validation), names)

    def _verdicts(self, validation: CrossValidation, fitted: CrossFit | None = None) -> np.ndarray:
        """The class of each held-out row, under one threshold that keeps to the false-alarm budget."""
        main = fitted or validation.fit([self.learner.fit])[0]
        names = self.names if self.learner.fit_namer else held_out_names(validation, main, None)
        scores = attack_log_odds(main.held_out[validation.measured])
        (cut,) = shared_thresholds(scores[None, self.labels == 0], np.ones(1), self.settings.false_alarms)
        return (scores > cut) * names[validation.measured]

    def _trial(self, method: str, multiple: int, verdicts: np.ndarray, names: Sequence[str]) -> Trial:
        f1, alarms = {name: self._f1(verdicts, name) for name in names}, verdicts[self.labels == 0] > 0
        return Trial(
            method,
            multiple,
            f1,
            float(np.mean(list(f1.values()))),
            float(np.mean([self._f1(verdicts, name) for name in self.classes[1:]])),
            proportion(alarms.sum(), len(alarms)),
            self._gain(verdicts, names),
        )

    def _f1(self, verdicts: np.ndarray, name: str) -> float:
        k = self.classes.index(name)
        return float(_f1(self.labels == k, verdicts == k, self.weights))

    def _gain(self, verdicts: np.ndarray, names: Sequence[str]) -> Estimate:
        """The rise in the mean F1 of these classes. The interval is a paired bootstrap over rows."""
        size, rng = len(self.classes), np.random.default_rng(self.settings.seed)
        cells, which = np.unique((self.labels * size + verdicts) * size + self.weighted, return_inverse=True)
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


def quality_of(method: Synthesizer, real: Flows, seed: int) -> Quality | None:
    """Fit on four fifths of one class and compare with the other fifth. None if that is too few rows."""
    rng = np.random.default_rng(seed)
    sample = real.take(rng.permutation(len(real))[: 5 * MAX_COMPARED_ROWS])
    is_held_out = draw_held_out(sample, 0.2, seed)
    training, held_out = sample.take(~is_held_out), sample.take(is_held_out)
    if len(held_out) < MIN_HELD_OUT_ROWS or len(training) < method.min_rows:
        return None
    made = method.fit(training, seed).sample(MAX_COMPARED_ROWS, seed)
    return measure_quality(real.schema, made.to_array(), training.to_array(), held_out.to_array(), seed)
