"""Keeping a model quiet on networks that it has not seen.

A threshold deep among one network's benign scores is passed by whatever is a little new. So each head's
threshold is also held against benign rows as other networks would show them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nidsmith.detectors.cross_validation import CrossFit
from nidsmith.detectors.examples import Examples
from nidsmith.model.scorer import attack_log_odds

# The main head may alert on this share of the shifted rows, or on so many times the budget if that is more.
_ALARMS, _BUDGETS = 0.01, 2
# The part of that for each role. A guard has to cover all that an attacker can reach, benign rows
# included. A real network holds more that is new than shifts can make up.
_PARTS = {"main": 1.0, "guard": 1.0, "travelling": 0.3, "novelty": 0.1, "rare": 1.0}


@dataclass(frozen=True, eq=False)
class ShiftedBenign:
    """Each row has the fold of the real row that it came from."""

    examples: Examples
    folds: np.ndarray

    def floors(self, fits: Iterable[tuple[str, CrossFit]], false_alarms: float) -> np.ndarray:
        """The least threshold of each head, which is given by its role and its fit."""
        parts = {
            fold: self.examples.take(self.folds == fold).rows for fold in set(self.folds[self.folds >= 0])
        }
        allowed, floors = min(max(_ALARMS, _BUDGETS * false_alarms), 1.0), list[float]()
        for role, fit in fits:
            scores = [attack_log_odds(fit.copies[fold].predict(rows)) for fold, rows in parts.items()]
            share = min(allowed * _PARTS.get(role, 1.0), 1.0)
            floors.append(
                np.quantile(np.concatenate(scores), 1 - share, method="lower") if parts else -np.inf
            )
        return np.array(floors)
