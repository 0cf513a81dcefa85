"""Strengthening rare classes with synthetic rows, where validation rows show that it helps."""

from dataclasses import replace

from nidsmith.detectors.training import ModelBuilder, start_draft
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import (
    BRIDGED_BELOW,
    Augmentation,
    Candidate,
    ModelSelection,
    Trial,
    quality_of,
    rare_classes,
)
from nidsmith.evaluation.trials import Bench
from nidsmith.model.settings import TrainingSettings
from nidsmith.phrases import listing
from nidsmith.synthesis.generators.gans import WganGp
from nidsmith.synthesis.registry import AUGMENT_CHOICES, AUTO, DEFAULT_METHOD, NONE, synthesizer
from nidsmith.table.flows import Flows, concat

FOLDS = 3
MULTIPLES = (1, 4)
# The classes that class weights serve worst are tried, this many at most.
MAX_CLASSES = 3
MIN_REAL_ROWS = FOLDS
# With this many held-out rows of every rare class, one fold is enough.
_AMPLE_ROWS = 200
_GOOD_ENOUGH_F1 = 0.995
_QUICK_GAN = WganGp(steps=300)


def check_method(method: str) -> None:
    if method not in AUGMENT_CHOICES:
        raise InputError(f"--augment is {method!r}, but must be one of {', '.join(AUGMENT_CHOICES)}.")


def augment_rare_classes(training: Flows, settings: TrainingSettings, method: str = AUTO) -> Augmentation:
    """Synthetic rows for the rare classes of `training`, by cross-validation within those rows.

    "auto" tries the default method, SMOTE and a Wasserstein GAN, and keeps one only if it beats class
    weights alone. A named method is kept unless it does worse beyond chance, and raises
    TrainingError if it diverges. The cost, about twenty small fits, does not grow with the table.
    """
    check_method(method)
    rare = rare_classes(training)
    if method == NONE:
        return Augmentation(rare, notes=("None were asked for.",))
    eligible = [name for name, count in rare.items() if count >= MIN_REAL_ROWS]
    if not eligible:
        reason = f"A rare class needs {MIN_REAL_ROWS} rows to validate on." if rare else "No class is rare."
        return Augmentation(rare, notes=(reason,))
    ample = min(rare[name] for name in eligible) >= FOLDS * _AMPLE_ROWS
    contest = ModelSelection(Bench(training, settings, FOLDS, 1 if ample else FOLDS))
    names = contest.weakest(eligible, below=_GOOD_ENOUGH_F1 if method == AUTO else 2.0)[:MAX_CLASSES]
    if not names:
        return Augmentation(rare, notes=("With class weights alone, every rare class is already found.",))
    candidates = _candidates(method)
    trials = contest.run(names, candidates)
    if contest.failures and method != AUTO:
        raise contest.failures[0]
    chosen = _choose(trials, method)
    observed = training.observed()
    real = {name: observed.take(observed.is_class(name)) for name in names}
    by_trial = {(candidate.method.name, candidate.multiple): candidate for candidate in candidates}
    used = by_trial[chosen.method, chosen.multiple] if chosen else candidates[0]
    qualities = {name: quality_of(used.method, rows, settings.seed) for name, rows in real.items()}
    result = Augmentation(
        rare,
        trials=tuple(trials),
        quality={name: quality for name, quality in qualities.items() if quality},
        quality_method=used.method.name,
        notes=(*map(str, contest.failures), *_small_class_notes(real, candidates)),
    )
    return result if chosen is None else _with_rows(result, chosen, used, real, settings.seed)


def start_augmented(training: Flows, settings: TrainingSettings, augmentation: Augmentation) -> ModelBuilder:
    if augmentation.rows is None or augmentation.chosen is None:
        return start_draft(training, settings)
    added = listing(f"{count:,} {name}" for name, count in augmentation.added.items())
    draft = start_draft(concat([training, augmentation.rows]), settings)
    return draft.with_step(f"Added {added} synthetic rows, made with {augmentation.chosen.method}.")


def _candidates(method: str) -> list[Candidate]:
    if method != AUTO:
        return [
            Candidate(synthesizer(method), multiple, bridged=method == DEFAULT_METHOD)
            for multiple in MULTIPLES
        ]
    rivals = [Candidate(rival, MULTIPLES[-1]) for rival in (synthesizer("smote"), _QUICK_GAN)]
    return _candidates(DEFAULT_METHOD) + rivals


def _choose(trials: list[Trial], method: str) -> Trial | None:
    weighted, made = trials[1], [trial for trial in trials if trial.multiple]
    if method != AUTO:
        return _best([trial for trial in made if trial.gain.high >= 0])
    helping = [trial for trial in made if trial.gain.value > 0 and trial.macro_f1 > weighted.macro_f1]
    # With few rows the best of several is often luck, so a rival must clearly beat the default method.
    default = _best([trial for trial in helping if trial.method == DEFAULT_METHOD])
    return (
        _best([trial for trial in helping if not default or trial.gain.low > default.gain.value]) or default
    )


def _best(trials: list[Trial]) -> Trial | None:
    return max(trials, key=lambda trial: trial.macro_f1, default=None)


def _small_class_notes(real: dict[str, Flows], candidates: list[Candidate]) -> list[str]:
    notes = [
        f"{name} has too few rows for {method.name} in validation, so {DEFAULT_METHOD} stood in."
        for method in dict.fromkeys(candidate.method for candidate in candidates)
        for name, rows in real.items()
        if len(rows) * (FOLDS - 1) // FOLDS < method.min_rows
    ]
    small = listing(name for name, rows in real.items() if len(rows) < BRIDGED_BELOW)
    if small and candidates[0].bridged:
        notes.append(f"With under {BRIDGED_BELOW} rows of {small}, {DEFAULT_METHOD} takes half from SMOTE.")
    return notes


def _with_rows(
    result: Augmentation, chosen: Trial, used: Candidate, real: dict[str, Flows], seed: int
) -> Augmentation:
    made = {name: used.sample(used.fit(rows, seed), len(rows), seed) for name, rows in real.items()}
    added = {name: len(rows) for name, rows in made.items()}
    return replace(result, rows=concat([*made.values()]), added=added, chosen=chosen)
