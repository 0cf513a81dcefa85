"""Flows of one instant, which some datasets never hold. A head's score for them would be a guess."""

from nidsmith.detectors.cross_validation import FINAL, CrossValidation
from nidsmith.schema.schema import UNKNOWN_METER

# The other heads are made to find scans, which consist of such flows.
ABSTAINING_ROLES = ("main", "guard", "novelty")
# A generator's rounding gives a few by accident.
_FEWEST_MADE_UP = 20


def unseen_instants(validation: CrossValidation) -> int | None:
    """The place of the feature `duration`, if a fit sees no flow in which it is 0 or empty."""
    real, schema = validation.examples, validation.examples.schema
    place = schema.index.get("duration")
    if place is None or schema.meter == UNKNOWN_METER:
        return None
    made_up = sum((~(made.rows[:, place] > 0)).sum() for made in validation.made_up.get(FINAL, ()))
    return place if (real.rows[:, place] > 0).all() and made_up < _FEWEST_MADE_UP else None
