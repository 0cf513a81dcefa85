"""A head for classes of a few dozen rows, which the main head can only learn beside all the other attacks."""

from dataclasses import replace
from functools import partial

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners import boost
from nidsmith.detectors.training import HeadPlan, ModelBuilder
from nidsmith.model.trees.ensemble import TreeEnsemble

RARE = "rare"
# With fewer rows nothing can be validated, and with more the main head does as well.
TINY_ROWS = range(10, 50)
_HARD_ROWS, _EASY_ROWS = 4000, 6000


def with_rare_head(builder: ModelBuilder) -> ModelBuilder:
    """Offer a head that tells the tiny classes from benign rows, if those classes have synthetic rows."""
    settings, examples = builder.settings, builder.examples
    if settings.detector != "boost" or RARE in settings.without_heads or not builder.validation.made_up:
        return builder
    real = np.bincount(examples.labels, minlength=len(examples.classes))
    fitted = np.bincount(builder.validation.training().labels, minlength=len(real))
    tiny = [k for k in range(1, len(real)) if real[k] in TINY_ROWS and fitted[k] > real[k]]
    if len(tiny) in (0, len(real) - 1):
        return builder
    caps = [TINY_ROWS.stop * (k in tiny) for k in range(1, len(real))]
    thinned = replace(builder, validation=builder.validation.thinned(_HARD_ROWS, _EASY_ROWS, caps))
    plan = HeadPlan(RARE, "rare", partial(_fit, tiny), need=10.0, merit=0.05)
    return replace(thinned.with_heads(plan), validation=builder.validation)


def _fit(labels: list[int], examples: Examples, seed: int) -> TreeEnsemble:
    return boost.fit(examples.take(np.isin(examples.labels, [0, *labels])), seed)
