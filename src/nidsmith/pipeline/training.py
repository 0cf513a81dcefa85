"""The one way from training rows to a model builder with its detector, for `run` and `train`."""

from dataclasses import replace
from typing import Any

from nidsmith.detectors.training import ModelBuilder
from nidsmith.errors import InputError
from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.features.derived import has_context, with_features
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.model.settings import TrainingSettings
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.phrases import listing
from nidsmith.pipeline.chosen_rows import augmented
from nidsmith.pipeline.network import read_network, with_network_episodes
from nidsmith.pipeline.reading import is_traffic, read_for_training
from nidsmith.pipeline.screening import Traffic, screen_traffic
from nidsmith.pipeline.teaching import relabelled, set_aside
from nidsmith.pipeline.travelling import with_detectors
from nidsmith.pipeline.unlabelled import start_unlabelled
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_trainable
from nidsmith.table.relations import with_relations
from nidsmith.table.settling import with_settled_columns

_LEARNT_SHIFTS = ("transport", "both")
TREE_DETECTORS = ("boost", "forest", "tree")


def read_inputs(
    data: Data,
    network: Data | None,
    options: ReadOptions,
    settings: TrainingSettings,
    context: bool,
    allowlist: Allowlist | None = None,
) -> tuple[Flows, Flows | None, Traffic | None]:
    """The rows to train and test on, and the benign rows of the user's `network`.

    Whichever of them is traffic with context and no labelled attacks is screened, and comes back too.
    """
    if network is not None and as_items(network):
        return _with_network(data, network, options, settings, context, allowlist)
    if settings.shift in _LEARNT_SHIFTS:
        raise InputError(f"--shift {settings.shift} learns from your own traffic. Give that as --network.")
    flows = require_trainable(read_for_training(data, options, settings.seed, context))
    if not is_traffic(flows):
        return require_trainable(relabelled(flows, allowlist)) if allowlist else flows, None, None
    if settings.detector != "boost" or settings.without_features:
        note = (
            "Without labelled attacks, the detector and its features are fixed: those options had no effect."
        )
        flows = replace(flows, notes=(*flows.notes, note))
    traffic = set_aside(screen_traffic(flows, settings), allowlist)
    return traffic.flows, None, traffic


def _with_network(
    data: Data,
    network: Data,
    options: ReadOptions,
    settings: TrainingSettings,
    context: bool,
    allowlist: Allowlist | None,
) -> tuple[Flows, Flows, Traffic | None]:
    lab = read_for_training(data, options, settings.seed)
    if lab.class_counts().keys() == {lab.benign}:
        raise InputError(
            f"{lab.source} has no labelled attacks to fit to --network. To learn from your traffic alone, "
            "give it as DATA."
        )
    # Only trees can be told to leave the context unread.
    lab, own = read_network(
        lab, network, options, settings.seed, context and settings.detector in TREE_DETECTORS
    )
    traffic = set_aside(screen_traffic(own, settings), allowlist) if has_context(own.schema) else None
    return lab, traffic.flows if traffic else own, traffic


def start_model(
    training: Flows,
    settings: TrainingSettings,
    augment: Any,
    amount: float | None = None,
    traffic: Traffic | None = None,
    own: Flows | None = None,
) -> tuple[ModelBuilder, Augmentation]:
    """Made-up rows are added first, and then the detector is fitted. More heads may follow.

    If the rows are part of screened `traffic`, episodes take the place of both. If the rows of the user's
    `own` network are, episodes are added.
    """
    if traffic is not None and own is None:
        builder = start_unlabelled(training, settings, traffic.curriculum)
        return builder, Augmentation(
            {}, notes=("There are no labelled attacks, so episodes were made instead.",)
        )
    builder, augmentation = augmented(
        first_builder(prepared(training, settings), settings, own), augment, amount
    )
    return with_episodes(with_detectors(builder), own, traffic), augmentation


def first_builder(training: Flows, settings: TrainingSettings, own: Flows | None) -> ModelBuilder:
    return ModelBuilder.of(training, settings, own and with_features(own, training.schema))


def with_episodes(builder: ModelBuilder, own: Flows | None, traffic: Traffic | None) -> ModelBuilder:
    return with_network_episodes(builder, own, traffic.curriculum) if traffic and own else builder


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
        columns = tuple(
            replace(column, role="ignored", name="") if column.name in unused else column
            for column in training.layout.columns
        )
        features, layout = training.features.select(schema.names), replace(training.layout, columns=columns)
        training = replace(training, schema=schema, features=features, layout=layout)
    return with_relations(with_settled_columns(training))
