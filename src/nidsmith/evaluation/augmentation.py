"""Whether synthetic rows help a detector: candidates against baselines, at one false-alarm rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nidsmith import progress
from nidsmith.errors import TrainingError
from nidsmith.evaluation.confidence import Estimate, proportion
from nidsmith.evaluation.quality import MAX_COMPARED_ROWS, MIN_HELD_OUT_ROWS, Quality, measure_quality
from nidsmith.evaluation.trials import Answers, Bench
from nidsmith.executors import open_executor
from nidsmith.records import NOT_IN_JSON
from nidsmith.synthesis.base import Fitted, Synthesizer
from nidsmith.synthesis.registry import synthesizer
from nidsmith.table.flows import Flows, concat
from nidsmith.table.splits import assign_folds

NOTHING, CLASS_WEIGHTS = "none", "class weights"
_MIN_ADDED, _MAX_ADDED = 500, 10_000
BRIDGED_BELOW = 100
# Rare is under this share of the largest class, or under _FEW_ROWS and half of it; never over _MANY_ROWS.
_RARE_SHARE, _FEW_ROWS, _MANY_ROWS = 0.05, 200, 5000


@dataclass(frozen=True)
class Candidate:
    """If `bridged`, a small class gets half from SMOTE, which fills the gaps between its few rows."""

    method: Synthesizer
    multiple: int
    bridged: bool = False

    def fit(self, real: Flows, seed: int) -> list[Fitted]:
        bridge = [synthesizer("smote")] * (self.bridged and len(real) < BRIDGED_BELOW)
        return [method.fit(real, seed) for method in (synthesizer(self.method, len(real)), *bridge)]

    def sample(self, fits: Sequence[Fitted], real_rows: int, seed: int) -> Flows:
        count = min(max(self.multiple * real_rows, int(_MIN_ADDED * self.multiple**0.5)), _MAX_ADDED)
        return concat([fit.sample(count // len(fits), seed) for fit in fits])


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
    """`rows` are the synthetic rows to train on, if any were kept: `added` of each class, as in `chosen`."""

    rare: dict[str, int]
    rows: Flows | None = field(default=None, metadata=NOT_IN_JSON)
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
    """Trials on one bench. Class weights alone are tried at once, since every gain is measured from them."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.failures: list[TrainingError] = []
        with open_executor() as pool:
            self.fitted = list(pool.map(bench.fitted_rows, bench.used))
            jobs = [
                [pool.submit(bench.answer, k, [self.fitted[k]], on) for k in bench.used]
                for on in (True, False)
            ]
            self.weighted, self.plain = (bench.verdicts([job.result() for job in row]) for row in jobs)

    def weakest(self, names: Sequence[str], below: float) -> list[str]:
        """Those of the classes whose F1 with class weights is under `below`, lowest first."""
        f1 = {name: self.bench.f1(self.weighted, name) for name in names}
        return sorted((name for name in names if f1[name] < below), key=f1.__getitem__)

    def run(self, names: Sequence[str], candidates: Sequence[Candidate]) -> list[Trial]:
        """The two baselines, then each candidate. One that diverges is left out, and put in `failures`."""
        trials = [
            self._trial(NOTHING, 0, self.plain, names),
            self._trial(CLASS_WEIGHTS, 0, self.weighted, names),
        ]
        methods = {c.method: [other for other in candidates if other.method == c.method] for c in candidates}
        with open_executor() as pool, progress.task("Trying synthetic rows", len(methods)) as advance:
            jobs = [
                [pool.submit(self._answers, k, names, own) for k in self.bench.used]
                for own in methods.values()
            ]
            for own, row in zip(methods.values(), jobs, strict=True):
                try:
                    for candidate, *answers in zip(own, *(job.result() for job in row), strict=True):
                        verdicts = self.bench.verdicts(answers)
                        trials.append(self._trial(candidate.method.name, candidate.multiple, verdicts, names))
                except TrainingError as error:
                    self.failures.append(TrainingError(f"{own[0].method.name}: {error}"))
                advance(1)
        return trials

    def _answers(self, fold: int, names: Sequence[str], candidates: Sequence[Candidate]) -> list[Answers]:
        """Candidates of one method share its fits, which see nothing of the fold that is scored."""
        seed, real = self.bench.settings.seed, [self.bench.real_rows(fold, name) for name in names]
        fits = [(candidates[0].fit(rows, seed), len(rows)) for rows in real]
        extras = ([candidate.sample(own, count, seed) for own, count in fits] for candidate in candidates)
        return [self.bench.answer(fold, [self.fitted[fold], *extra], class_weights=True) for extra in extras]

    def _trial(self, method: str, multiple: int, verdicts: np.ndarray, names: Sequence[str]) -> Trial:
        bench = self.bench
        f1, alarms = {name: bench.f1(verdicts, name) for name in names}, verdicts[bench.labels == 0] > 0
        return Trial(
            method,
            multiple,
            f1,
            float(np.mean(list(f1.values()))),
            float(np.mean([bench.f1(verdicts, name) for name in bench.classes[1:]])),
            proportion(alarms.sum(), len(alarms)),
            bench.gain(verdicts, self.weighted, names),
        )


def quality_of(method: Synthesizer, real: Flows, seed: int) -> Quality | None:
    """Fit on four fifths of one class and compare with the other fifth. None if that is too few rows."""
    rng = np.random.default_rng(seed)
    sample = real.take(rng.permutation(len(real))[: 5 * MAX_COMPARED_ROWS])
    is_held_out = assign_folds(sample, 5, seed) == 0
    training, held_out = sample.take(~is_held_out), sample.take(is_held_out)
    if len(held_out) < MIN_HELD_OUT_ROWS or len(training) < method.min_rows:
        return None
    made = method.fit(training, seed).sample(MAX_COMPARED_ROWS, seed)
    return measure_quality(real.schema, made.to_array(), training.to_array(), held_out.to_array(), seed)
