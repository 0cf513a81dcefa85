"""From screened traffic to a model that knows its network."""

from dataclasses import replace

import numpy as np

from nidsmith.detectors.training import FOLDS, ModelBuilder
from nidsmith.model.model import Model
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.episode_heads import Curriculum, with_episode_heads
from nidsmith.pipeline.screening import memory_of, with_familiarity
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys


def start_unlabelled(training: Flows, settings: TrainingSettings, curriculum: Curriculum) -> ModelBuilder:
    """The earliest block of time, in which the context warms up, sets no threshold."""
    builder = ModelBuilder.of(with_familiarity(training), settings)
    folds = builder.validation.folds
    # Each fit costs as much however few the real rows are, so the middle blocks are held out together.
    folds = np.where(folds == FOLDS - 1, -1, np.minimum(folds, 1))
    builder = replace(builder, validation=replace(builder.validation, folds=folds))
    return with_episode_heads(builder, curriculum, memory_of(training))


def remembering(model: Model, baseline: Flows, fitted: Flows) -> Model:
    """With a memory of all the `baseline`, and knowing the `fitted` rows again as that memory shows them."""
    assert model.episodes is not None
    memory = memory_of(baseline)
    keys = np.unique(row_keys(model.encode(with_familiarity(fitted, memory))))
    episodes, provenance = (
        replace(model.episodes, memory=memory),
        replace(model.provenance, from_episodes=True),
    )
    return replace(model, episodes=episodes, provenance=provenance, fitted_keys=keys)
