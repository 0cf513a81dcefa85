"""What `augment` and `amount` may be, and the synthetic rows that they ask for outright."""

from dataclasses import replace
from typing import Any

import numpy as np

from nidsmith.choices import name_and_settings
from nidsmith.detectors.cross_validation import FINAL
from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Augmentation, rare_classes
from nidsmith.phrases import listing
from nidsmith.pipeline.augmentation import augment_rare_classes
from nidsmith.synthesis.own import OwnGenerator, resampled
from nidsmith.synthesis.registry import AUGMENT_CHOICES, AUTO, NONE, synthesizer
from nidsmith.table.flows import Flows, concat

MAX_SYNTHETIC_ROWS = 2_000_000


def augmenter(choice: Any, amount: float | None = None) -> Any:
    """The checked choice: a name, a Synthesizer, or an imbalanced-learn sampler."""
    name, settings = name_and_settings("--augment", choice)
    if amount is not None and not 0 < amount <= MAX_SYNTHETIC_ROWS:
        raise InputError(f"--amount is {amount}, but must be above 0: the synthetic rows for each real one.")
    if isinstance(name, str) and name in (AUTO, NONE) and not settings:
        if amount is not None:
            raise InputError(f"--amount needs a method, and --augment is {name!r}. Name one, such as smote.")
        return name
    if isinstance(name, str) and name in AUGMENT_CHOICES:
        return synthesizer({"name": name, **settings}) if settings else name
    if not isinstance(name, type):
        if hasattr(name, "fit_resample") or hasattr(name, "proposer"):
            return name
        if hasattr(name, "fit") and hasattr(name, "sample"):
            return OwnGenerator(generator=name)
    own = "" if isinstance(name, str) else ", a sampler with fit_resample, or an object with fit and sample"
    raise InputError(f"--augment is {name!r:.60}, but must be one of {', '.join(AUGMENT_CHOICES)}{own}.")


def augmented(
    builder: ModelBuilder, choice: Any, amount: float | None = None
) -> tuple[ModelBuilder, Augmentation]:
    """Each rare class gets `amount` rows for each real one. Without that, validation rows decide.

    A sampler is always used as it is set. Every fold gets rows that were made without it.
    """
    method, flows, seed = augmenter(choice, amount), builder.flows, builder.settings.seed
    is_sampler, rare = hasattr(method, "fit_resample"), rare_classes(flows)
    if not is_sampler and (amount is None or not rare):
        return augment_rare_classes(builder, method)
    if (total := sum(rare.values()) * (amount or 0)) > MAX_SYNTHETIC_ROWS:
        raise InputError(
            f"--amount {amount:g} asks for {total:,.0f} rows, above the limit of {MAX_SYNTHETIC_ROWS:,}."
        )
    removed: dict[bytes, np.ndarray] = {}

    def make(seen: np.ndarray) -> Flows:
        real = flows.take(seen)
        counts = {
            name: round((amount or 0) * count) for name, count in real.class_counts().items() if name in rare
        }
        if is_sampler:
            made, removed[seen.tobytes()] = resampled(method, real, counts if amount else None, seed)
            return made
        classes = ((real.take(real.is_class(name)), count) for name, count in counts.items())
        parts = [
            synthesizer(method, len(rows)).fit(rows, seed).sample(count, seed) for rows, count in classes
        ]
        return concat(parts or [real.take(np.arange(0))])

    validation = builder.validation.with_made_up(make)
    if is_sampler:
        seen = {fold: validation.folds != fold for fold in validation.fits}
        left_out = {fold: np.flatnonzero(mask)[removed[mask.tobytes()]] for fold, mask in seen.items()}
        validation = replace(validation, left_out=left_out)
    made = validation.made_up[FINAL][-1]
    added = {made.classes[k]: int(count) for k, count in enumerate(np.bincount(made.labels)) if count}
    name = type(method).__name__ if is_sampler else synthesizer(method).name
    counts = listing(f"{count:,} {each}" for each, count in added.items())
    step = f"Added {counts or 'no'} synthetic rows, made with {name}."
    if is_sampler and (count := len(validation.left_out[FINAL])):
        step += f" It left {count:,} real rows out of the fit."
    small = [each for each, count in rare.items() if not is_sampler and count < synthesizer(method).min_rows]
    notes = [f"{each} has too few rows for {name}, so {synthesizer().name} stood in." for each in small]
    return replace(builder, validation=validation).with_step(step), Augmentation(
        rare, added, notes=(step, *notes)
    )
