"""The one way from training rows to a model builder with its detector, for `run` and `train`."""

from nidsmith.detectors.training import ModelBuilder
from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.augmentation import augment_rare_classes
from nidsmith.table.flows import Flows
from nidsmith.table.relations import with_relations


def start_model(
    training: Flows, settings: TrainingSettings, augment: str
) -> tuple[ModelBuilder, Augmentation]:
    """Made-up rows are added first, and then the detector is fitted. More heads may follow."""
    builder = ModelBuilder.of(with_relations(training), settings)
    builder, augmentation = augment_rare_classes(builder, augment)
    return builder.with_detector(), augmentation
