"""Measuring the steps that make a model travel. The copies of one fold stand in for the heads."""

from dataclasses import replace

import numpy as np

from nidsmith.detectors.registry import learner
from nidsmith.detectors.training import ModelBuilder
from nidsmith.evaluation.confidence import UNMEASURED, Estimate, weighted_proportion
from nidsmith.evaluation.transfer import Transfer, TransferStep, mean_by_label
from nidsmith.features.derived import with_features
from nidsmith.model.scorer import Scorer, attack_log_odds
from nidsmith.model.thresholds import shared_thresholds
from nidsmith.pipeline.travelling import TRAVELLING, TravellingRows
from nidsmith.schema.causes import causes_of, not_portable
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import weighted_sample, weights_of

_FOLD = 0
_LAB_ROWS, _SHIFTED_ROWS_OF_A_LABEL = 25_000, 300


def describe_transfer(
    builder: ModelBuilder, lab_false_alarms: Estimate = UNMEASURED, test: Flows | None = None
) -> Transfer | None:
    """None for a model that has neither a network nor a travelling head. Steps are measured on `test`."""
    travels, schema = TRAVELLING in builder.heads, builder.flows.schema
    network = 0 if builder.threshold_rows is None else int(builder.threshold_rows.sum())
    if not travels and not network:
        return None
    attacks, causes = int(np.count_nonzero(builder.examples.labels)), causes_of(schema)
    return Transfer(
        builder.settings.shift if travels else "none",
        attacks,
        len(builder.examples) - attacks - network,
        network,
        causes.portable if causes and travels else (),
        not_portable(schema) if travels else {},
        lab_false_alarms,
        _steps(builder, test.observed()) if travels and test else (),
    )


def _steps(builder: ModelBuilder, test: Flows) -> tuple[TransferStep, ...]:
    settings, validation = builder.settings, builder.validation
    schema = builder.examples.schema.select(builder.flows.schema.names)
    random, own = np.random.default_rng(settings.seed), builder.threshold_rows
    unshifted = TravellingRows.of(replace(builder, settings=replace(settings, shift="none")))
    attacks = with_features(test, schema).take(~test.is_class(test.benign))
    labels = attacks.tags["label"].fill_null("").rank("dense").to_numpy().astype(np.int64)
    some, _ = weighted_sample(
        labels, _SHIFTED_ROWS_OF_A_LABEL, random.random(len(labels)), weights_of(attacks)
    )
    shifted = replace(unshifted.shifter, method="declared").shift(attacks.take(some), random)
    test_rows, shifted_rows = (flows.to_array(schema, np.float32) for flows in (test, shifted))
    held_out, is_benign = (
        (validation.folds == _FOLD) & (builder.examples.labels == 0),
        test.is_class(test.benign),
    )

    def step(name: str, scorer: Scorer, side: np.ndarray | bool) -> TransferStep:
        benign, tested, made = (
            attack_log_odds(scorer.predict(rows))
            for rows in (
                builder.examples.take(held_out & side).select(schema.names).rows,
                test_rows,
                shifted_rows,
            )
        )
        [threshold] = shared_thresholds(benign[None], np.ones(1), settings.false_alarms)
        return TransferStep(
            name,
            weighted_proportion(tested[is_benign] > threshold, weights_of(test)[is_benign]),
            mean_by_label(test, tested > threshold),
            mean_by_label(shifted, made > threshold),
        )

    steps, side, first = [], True if own is None else own, "The lab's rows, every feature"
    if own is not None:
        if (held_out & ~own).any():
            lab = builder.examples.select(schema.names).take(~own & (validation.folds != _FOLD))
            lab = lab.thinned(_LAB_ROWS, random)
            steps.append(step(first, learner(settings).fit(lab.balanced(), settings.seed), ~own))
        first = "With the network's rows"
    steps.append(step(first, next(iter(builder.heads.values())).copies[_FOLD], side))
    narrow = unshifted.validation()
    one_fold = replace(narrow, final=False, folds=np.where(narrow.folds == _FOLD, _FOLD, -1))
    steps.append(step("Portable features alone", unshifted.fit(one_fold).copies[_FOLD], side))
    if settings.shift != "none":
        steps.append(step("With shifted rows", builder.heads[TRAVELLING].copies[_FOLD], side))
    return tuple(steps)
