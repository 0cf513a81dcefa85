"""One run of a grid: divide, augment, fit and score, sharing each step with the runs beside it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nidsmith.detectors.training import NOVELTY, ModelBuilder
from nidsmith.errors import InputError, NidsmithError
from nidsmith.evaluation.augmentation import Augmentation, rare_classes
from nidsmith.evaluation.scorecard import Scorecard, score_flows
from nidsmith.model.settings import as_names
from nidsmith.phrases import listing
from nidsmith.pipeline.chosen_rows import augmented
from nidsmith.pipeline.comparison.options import EACH_LABEL, GridRun, RunOptions
from nidsmith.pipeline.grid import Memo
from nidsmith.pipeline.screening import Traffic, with_familiarity
from nidsmith.pipeline.training import first_builder, prepared, with_episodes
from nidsmith.pipeline.travelling import with_detectors
from nidsmith.records import to_plain
from nidsmith.synthesis.registry import NONE
from nidsmith.table.flows import Flows, concat
from nidsmith.table.splits import split_flows

_RATES = (
    "detection_rate",
    "false_alarm_rate",
    "macro_f1",
    "binary_accuracy",
    "accuracy",
    "precision_at_share",
)


@dataclass(frozen=True, eq=False)
class Study:
    """The rows of a comparison. Without `test`, each seed holds some of `flows` out.

    `own` are the rows of the user's network, and `traffic` their screening, as `start_model` takes them.
    """

    flows: Flows
    test: Flows | None
    own: Flows | None = None
    traffic: Traffic | None = None
    divisions: Memo = field(default_factory=lambda: Memo(2))
    augmented: Memo = field(default_factory=lambda: Memo(3))
    travelling: Memo = field(default_factory=lambda: Memo(2))
    fitted: Memo = field(default_factory=lambda: Memo(3))

    def labels_to_leave_out(self, given: list[Any]) -> list[Any]:
        """With "each" spelt out: every attack label that training has, and the test rows too."""
        sides = [self.flows, self.flows if self.test is None else self.test]
        attacks = (side.tags.filter(~side.is_class(side.benign)) for side in sides)
        trained, tested = ({name: set(tags[name]) for name in ("label", "class")} for tags in attacks)
        labels = sorted(trained["label"] & tested["label"])
        named = {name for each in given for name in as_names(each)}
        for name in named - {EACH_LABEL, *labels, *(trained["class"] & tested["class"])}:
            raise InputError(
                f"--leave-out is {name!r}, but must be '{EACH_LABEL}' or an attack label that both training "
                f"and test rows have: {listing(labels, 20)}."
            )
        if EACH_LABEL in given and not labels:
            raise InputError("--leave-out needs an attack label that both training and test rows have.")
        return [label for name in given for label in (labels if name == EACH_LABEL else [name])]

    def divide(self, options: RunOptions) -> tuple[Flows, Flows]:
        training, test = self.flows, self.test
        if test is None:
            parts = split_flows(self.flows, options.split, options.seed)
            training, test = parts.train, parts.test
        if options.leave_out:
            unseen = self.flows if self.test is None else self.test
            test = concat(
                [test.take(test.is_class(test.benign)), unseen.take(_has(unseen, options.leave_out))]
            )
            training = training.take(~_has(training, options.leave_out))
        for name, count in (options.keep_rows or {}).items():
            if not (member := _has(training, name)).any() and not _has(self.flows, name).any():
                raise InputError(
                    f"keep_rows names {name!r}, but the classes are {listing(self.flows.class_counts())}."
                )
            member[np.random.default_rng(options.seed).permutation(np.flatnonzero(member))[:count]] = False
            training = training.take(~member)
        return prepared(training, options.settings), test


def _has(flows: Flows, names: Any) -> np.ndarray:
    """The rows of a class or a label, or of any of several."""
    return flows.tags.select(pl.any_horizontal(pl.col("class", "label").is_in(as_names(names))))[
        :, 0
    ].to_numpy(writable=True)


def figures_of(study: Study, run: GridRun) -> dict[str, Any]:
    """What `train` and `evaluate` give with these options, or the `error` that stops them."""
    try:
        return to_plain(_measure(study, run))
    except NidsmithError as error:
        return {"error": str(error)}


def _measure(study: Study, run: GridRun) -> dict[str, Any]:
    options, settings = run.options, run.options.settings
    training, test = study.divisions.get(run.key("without_features"), lambda: study.divide(options))
    start = first_builder(training, settings, study.own)
    # The budget can change the folds. If validation chooses the synthetic rows, everything can change them.
    validated = options.fixed_amount is None and run.shown["augment"] != NONE
    depends = (*start.validation.fits, validated and run.key("false_alarms"))

    def own(builder: ModelBuilder) -> ModelBuilder:
        validation = replace(builder.validation, class_weights=settings.class_weights)
        return replace(builder, settings=settings, validation=validation)

    with_rows, augmentation = study.augmented.get(
        (run.key("amount"), depends), lambda: augmented(start, options.augment, options.fixed_amount)
    )
    once = partial(study.travelling.get, (run.key("without_features"), options.shift, *start.validation.fits))

    def fit() -> ModelBuilder:
        return with_episodes(with_detectors(own(with_rows), once), study.own, study.traffic)

    builder = own(study.fitted.get((run.key("travelling"), depends), fit))
    if options.novelty:
        builder = builder.with_heads(NOVELTY)
    if builder.episodes:
        test = with_familiarity(test, builder.episodes.memory)
    return _figures(score_flows(builder.finish(), test), training, augmentation)


def _figures(card: Scorecard, training: Flows, augmentation: Augmentation) -> dict[str, Any]:
    metrics = card.metrics
    attacks = {name: row for name, row in metrics.per_class.items() if name != metrics.names[0]}
    rare = [attacks[name].f1.value for name in rare_classes(training) if name in attacks]
    by_label = card.detected_by_label.values() or [row.detected for row in attacks.values()]
    return {
        **{name: getattr(metrics, name).value for name in _RATES},
        "mean_label_detection": np.mean([rate.value for rate in by_label]) if attacks else None,
        "rare_f1": np.mean(rare) if rare else None,
        "roc_auc": metrics.roc_auc,
        "pr_auc": metrics.pr_auc,
        "training_rows": len(training),
        "synthetic_rows": sum(augmentation.added.values()),
        "test_rows": metrics.rows,
        "test_rows_in_training": card.overlap.rows if card.overlap else 0,
        **{f"f1:{name}": row.f1.value for name, row in attacks.items()},
        **{f"f1_at_share:{name}": row.f1_at_share for name, row in attacks.items()},
        **{f"detected:{name}": row.detected.value for name, row in attacks.items()},
    }
