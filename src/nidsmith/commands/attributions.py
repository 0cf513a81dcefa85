"""What drove each row's score."""

from typing import Any, Unpack

import polars as pl

from nidsmith.io.load import Data, ReadOptions
from nidsmith.io.options import ReadKeywords
from nidsmith.model.explain import contributions
from nidsmith.pipeline.conversion import model_for
from nidsmith.pipeline.reading import stream_for_model


def attributions(model: Any, data: Data, **reading: Unpack[ReadKeywords]) -> pl.DataFrame:
    """A row for each flow and a column for each feature: how far it pushed the flow towards an alert.

    They explain the head that comes nearest to an alert. For trees they follow the row's paths, and add up
    to its output less a constant: log-odds for boosted trees, the share of votes for a forest. For other
    detectors, each is the fall in log-odds when that feature takes its benign median.
    """
    options = ReadOptions(**reading)
    own, _ = model_for(model, data, options)
    batches = (own.encode(flows) for flows in stream_for_model(own, data, options))
    shares = (contributions(own, rows, own.judge(rows).head) for rows in batches)
    return pl.concat(pl.from_numpy(each, list(own.schema.names), orient="row") for each in shares)
