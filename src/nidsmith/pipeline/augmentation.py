"""Strengthening rare classes with synthetic rows, where validation rows show that it helps."""

from collections.abc import Sequence
from dataclasses import replace

from nidsmith import progress
from nidsmith.detectors.cross_validation import FINAL
from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import TrainingError
from nidsmith.evaluation.augmentation import (
    BRIDGED_BELOW,
    Augmentation,
    Candidate,
    ModelSelection,
    Trial,
    quality_of,
    rare_classes,
)
from nidsmith.phrases import listing
from nidsmith.pipeline.rare_head import TINY_ROWS
from nidsmith.synthesis.generators.gans import WganGp
from nidsmith.synthesis.registry import AUTO, DEFAULT_METHOD, NONE, synthesizer
from nidsmith.table.flows import Flows

FOLDS = 3
MULTIPLES = (1, 4)
# The classes that class weights serve worst are tried, this many at most.
MAX_CLASSES = 3
MIN_REAL_ROWS = FOLDS
# With this many held-out rows of every rare class, one fold is enough.
_AMPLE_ROWS = 200
_GOOD_ENOUGH_F1 = 0.995
_LEAST_GAIN, _GAIN_FOR_A_GAN = 0.005, 0.05
# Unless a method is named, a class with this many rows is left to them.
_ENOUGH_ROWS = 500
_QUICK_GAN = WganGp(steps=300)


def augment_rare_classes(builder: ModelBuilder, method: str = AUTO) -> tuple[ModelBuilder, Augmentation]:
    """Synthetic rows for the rare classes, chosen by cross-validation within the builder's rows.

    "auto" tries SMOTE, the default method and a Wasserstein GAN while they gain, and keeps one only if it
    beats class weights alone. A named method is kept unless it does worse beyond chance, and raises
    TrainingError if it diverges. The cost of choosing does not grow with the table.
    """
    training, seed, rare = builder.flows, builder.settings.seed, rare_classes(builder.flows)
    eligible = [name for name, count in rare.items() if count >= MIN_REAL_ROWS]
    if method == NONE or not eligible:
        reason = f"A rare class needs {MIN_REAL_ROWS} rows to validate on." if rare else "No class is rare."
        return builder, Augmentation(rare, notes=("None were asked for." if method == NONE else reason,))
    if method == AUTO and not (eligible := [name for name in eligible if rare[name] < _ENOUGH_ROWS]):
        return builder, Augmentation(rare, notes=(f"Each rare class has {_ENOUGH_ROWS} real rows or more.",))
    ample = min(rare[name] for name in eligible) >= FOLDS * _AMPLE_ROWS
    with progress.task("Trying synthetic rows"):
        selection = ModelSelection(training, builder.settings, FOLDS, 1 if ample else FOLDS, eligible)
        names = selection.weakest(eligible, below=_GOOD_ENOUGH_F1 if method == AUTO else 2.0)[:MAX_CLASSES]
        if not names:
            note = "With class weights alone, every rare class is already found."
            return builder, Augmentation(rare, notes=(note,))
        candidates, notes = _candidates(method), []
        if method == AUTO and (tiny := [name for name in names if rare[name] in TINY_ROWS]):
            # So few rows cannot show a gain, though there mostly is one. They can show harm.
            method, names, candidates = DEFAULT_METHOD, tiny, _candidates(DEFAULT_METHOD)[-1:]
        baselines = selection.baselines(names)
        tried: dict[Candidate, Trial] = {}
        for candidate in candidates:
            if method == AUTO and not _is_worth_trying(candidate, [*tried.values()]):
                notes.append(
                    f"{candidate.method.name} was not tried, since quicker methods gained too little."
                )
                break
            try:
                tried[candidate] = selection.trial(candidate, names)
            except TrainingError as error:
                if method != AUTO:
                    raise
                notes.append(f"{candidate.method.name}: {error}")
    trials = (*baselines, *tried.values())
    chosen = _choose(trials, method)
    used = next((candidate for candidate, trial in tried.items() if trial is chosen), candidates[0])
    real = {name: training.take(training.is_class(name)) for name in names}
    measured = real if chosen or method != AUTO else {}
    qualities = {name: quality_of(used.method, rows, seed) for name, rows in measured.items()}
    result = Augmentation(
        rare,
        trials=trials,
        quality={name: quality for name, quality in qualities.items() if quality},
        quality_method=used.method.name,
        notes=(*notes, *_small_class_notes(real, [*tried])),
    )
    if chosen is None:
        return builder, result
    builder = builder.with_made_up(used.maker(training, names, seed))
    made = builder.validation.made_up[FINAL][-1]
    added = {name: int((made.labels == made.classes.index(name)).sum()) for name in names}
    counts = listing(f"{count:,} {name}" for name, count in added.items())
    step = f"Added {counts} synthetic rows, made with {chosen.method}."
    return builder.with_step(step), replace(result, added=added, chosen=chosen)


def _candidates(method: str) -> list[Candidate]:
    if method != AUTO:
        return [
            Candidate(synthesizer(method), multiple, bridged=method == DEFAULT_METHOD)
            for multiple in MULTIPLES
        ]
    smote, gan = (Candidate(rival, MULTIPLES[-1]) for rival in (synthesizer("smote"), _QUICK_GAN))
    return [smote, _candidates(DEFAULT_METHOD)[-1], gan]


def _is_worth_trying(candidate: Candidate, earlier: Sequence[Trial]) -> bool:
    """Methods come in order of cost. Where the quick ones gain nothing, slower ones seldom do."""
    if candidate.method is _QUICK_GAN:
        return any(trial.gain.low > _GAIN_FOR_A_GAN for trial in earlier)
    return not earlier or any(trial.gain.value > _LEAST_GAIN for trial in earlier)


def _choose(trials: Sequence[Trial], method: str) -> Trial | None:
    weighted, made = trials[1], [trial for trial in trials if trial.multiple]
    if method != AUTO:
        return _best([trial for trial in made if trial.gain.high >= 0])
    helping = [
        trial for trial in made if trial.gain.value > _LEAST_GAIN and trial.macro_f1 > weighted.macro_f1
    ]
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
    if small and any(candidate.bridged for candidate in candidates):
        notes.append(f"With under {BRIDGED_BELOW} rows of {small}, {DEFAULT_METHOD} takes half from SMOTE.")
    return notes
