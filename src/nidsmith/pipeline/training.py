"""The one way from training rows to a model builder with its detector, for `run` and `train`."""

from dataclasses import replace
from typing import Any

from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.model.settings import TrainingSettings
from nidsmith.phrases import listing
from nidsmith.pipeline.chosen_rows import augmented
from nidsmith.pipeline.reading import is_traffic
from nidsmith.pipeline.screening import Traffic, Trusted, screen_traffic
from nidsmith.pipeline.travelling import with_detectors
from nidsmith.pipeline.unlabelled import start_unlabelled
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_trainable
from nidsmith.table.relations import with_relations
from nidsmith.table.settling import with_settled_columns


def trainable(
    flows: Flows, settings: TrainingSettings, trusted: Trusted | None = None
) -> tuple[Flows, Traffic | None]:
    """The rows to train and test on. Traffic without labelled attacks is screened, and comes back too."""
    flows = require_trainable(flows)
    if not is_traffic(flows):
        return flows, None
    if settings.detector != "boost" or settings.without_features:
        note = (
            "Without labelled attacks, the detector and its features are fixed: those options had no effect."
        )
        flows = replace(flows, notes=(*flows.notes, note))
    traffic = screen_traffic(flows, settings, trusted)
    return traffic.flows, traffic


def start_model(
    training: Flows,
    settings: TrainingSettings,
    augment: Any,
    amount: float | None = None,
    traffic: Traffic | None = None,
) -> tuple[ModelBuilder, Augmentation]:
    """Made-up rows are added first, and then the detector is fitted. More heads may follow.

    If the rows are part of screened `traffic`, episodes take the place of both.
    """
    if traffic is not None:
        builder = start_unlabelled(training, settings, traffic.curriculum)
        return builder, Augmentation(
            {}, notes=("There are no labelled attacks, so episodes were made instead.",)
        )
    builder = ModelBuilder.of(prepared(training, settings), settings)
    builder, augmentation = augmented(builder, augment, amount)
    return with_detectors(builder), augmentation


def prepared(training: Flows, settings: TrainingSettings) -> Flows:
    """Without the features that are switched off, and with the relations that hold among the others."""
    schema = training.schema
    headings = {column.heading: column.name for column in training.layout.with_role("feature")}
    names = {
        key.casefold(): name
        for key, name in [*headings.items(), *zip(schema.names, schema.names, strict=True)]
    }
    for name in settings.without_features:
        if name.strip().casefold() not in names:
            raise InputError(
                f"--without-features is {name!r}, which is no feature of {training.source}. It has "
                f"{listing(schema.names, 100)}."
            )
    if unused := {names[name.strip().casefold()] for name in settings.without_features}:
        schema = schema.select(set(schema.names) - unused)
        if not schema.features:
            raise InputError("--without-features leaves no feature to learn from. Name fewer.")
        training = replace(training, schema=schema, features=training.features.select(schema.names))
    return with_relations(with_settled_columns(training))
