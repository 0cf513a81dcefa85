"""Turning a classifier that the user fitted into a Model."""

from collections.abc import Sequence
from typing import Any, Unpack

from nidsmith.io.load import Data, ReadOptions
from nidsmith.io.options import ReadKeywords
from nidsmith.model.model import Model
from nidsmith.pipeline.conversion import as_model, sample_of
from nidsmith.robustness.foreign import dtypes_of


def convert(
    classifier: Any, data: Data, *, classes: Sequence[str] | None = None, **reading: Unpack[ReadKeywords]
) -> Model:
    """A Model with the verdicts of a fitted classifier. `data` is the labelled table that it was fitted on.

    Tree ensembles of scikit-learn, LightGBM and XGBoost that read plain numeric columns become arrays, which
    can be saved and proved. Others work in memory; `provenance.steps` says why. If the classifier's classes
    are numbers, `classes` gives their names in that order.
    """
    return as_model(classifier, sample_of(data, ReadOptions(**reading)), dtypes_of(data), classes, seen=True)
