"""Flows of one instant, which some datasets never hold. A head's score for them would be a guess."""

from nidsmith.detectors.cross_validation import CrossValidation
from nidsmith.schema.schema import UNKNOWN_METER

# The other heads are made to find scans, which consist of such flows.
ABSTAINING_ROLES = ("main", "rare", "guard", "novelty")


def unseen_instants(validation: CrossValidation) -> int | None:
    """The place of the feature `duration`, if it is above 0 in all real rows.

    Synthetic rows do not count: where a generator rounds a duration to 0, the rest of the row does not fit.
    """
    real = validation.examples
    place = real.schema.index.get("duration")
    if place is None or real.schema.meter == UNKNOWN_METER:
        return None
    return place if (real.rows[:, place] > 0).all() else None
