"""Reading rows for training, and for a model that exists."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nidsmith.detectors.model import Model
from nidsmith.read.load import Data, ReadOptions, stream_flows
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_labelled
from nidsmith.table.sampling import sample_stream


def items_of(data: Data | None) -> list[object]:
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def read_for_training(data: Data, options: ReadOptions, seed: int) -> Flows:
    """The labelled rows, sampled with weights if there are more than training needs."""
    return require_labelled(sample_stream(stream_flows(data, options), seed))


def stream_for_model(model: Model, data: Data, options: ReadOptions) -> Iterator[Flows]:
    """Rows with the model's features, read as its training rows were."""
    return stream_flows(data, replace(options, remembered=model.provenance.layout), like=model.schema)
