"""The one way from training rows to a model builder with its detector, for `run` and `train`."""

from dataclasses import replace
from typing import Any

from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.model.settings import TrainingSettings
from nidsmith.phrases import listing
from nidsmith.pipeline.chosen_rows import augmented
from nidsmith.table.flows import Flows
from nidsmith.table.relations import with_relations
from nidsmith.table.settling import with_settled_columns


def start_model(
    training: Flows, settings: TrainingSettings, augment: Any, amount: float | None = None
) -> tuple[ModelBuilder, Augmentation]:
    """Made-up rows are added first, and then the detector is fitted. More heads may follow."""
    builder = ModelBuilder.of(prepared(training, settings), settings)
    builder, augmentation = augmented(builder, augment, amount)
    return builder.with_detector(), augmentation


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
