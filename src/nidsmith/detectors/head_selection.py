"""Which heads a model keeps, and their shares of the budget. Each has to earn its own on held-out rows."""

from dataclasses import dataclass

import numpy as np

from nidsmith.model.thresholds import shared_thresholds

_FIRST_SHARES = (0.25, 0.5, 0.75, 0.85, 0.95, 0.98)
# Detection that a class loses against the plain model counts this many times what is gained.
_LOSS_AVERSION = 60
# The loss of one row is chance, and so is any loss in a class with fewer rows than this.
_FEWEST_ROWS = 10
# What a head must add to be worth its time in scoring, and the risk that it drifts.
_COST_OF_A_HEAD = 0.002
# A choice is judged at several budgets, so that it does not hang on a few rows at one threshold.
_BUDGET_FACTORS = (0.7, 1.0, 1.4)


@dataclass(frozen=True, eq=False)
class HeadSelection:
    """Scores are held-out log-odds, heads by rows. `least` are the attack rows' under any allowed change.

    The heads after the first divide what it leaves in proportion to their `needs`. A head's `merit` is the
    detection that it is assumed to add where these rows cannot show it, as on attacks that they lack.
    The heads in `required` stay whatever they earn. Those in `extras` are no part of the plain model, which
    is the best choice without them and sets the detection that must not be lost.
    """

    benign: np.ndarray
    attacks: np.ndarray
    least: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    needs: np.ndarray
    merits: np.ndarray
    false_alarms: float
    required: frozenset[int] = frozenset()
    extras: frozenset[int] = frozenset()

    def shares(self) -> np.ndarray:
        """A share for each head, which is 0 if the head is left out. The first always stays."""
        heads, rows = self.benign.shape
        most = min(rows, int(max(_BUDGET_FACTORS) * self.false_alarms * (rows + 1)) + 2)
        highest = self.benign[:, np.unique(np.argpartition(self.benign, rows - most)[:, rows - most :])]
        totals = np.bincount(self.labels, self.weights)
        by_class = (
            (self.labels[:, None] == np.flatnonzero(totals)) * self.weights[:, None] / totals[totals > 0]
        )

        def recalls(shares: np.ndarray) -> np.ndarray:
            """Of each class: the share that is detected, and the share that is proved."""
            kept, found = shares > 0, np.zeros((2, len(self.labels)))
            for factor in _BUDGET_FACTORS:
                budget = min(factor * self.false_alarms, 0.99)
                cuts = shared_thresholds(highest[kept], shares[kept], budget, rows)[:, None]
                found += [(scores[kept] > cuts).any(axis=0) for scores in (self.attacks, self.least)]
            return found @ by_class / len(_BUDGET_FACTORS)

        counts = np.bincount(self.labels)[totals > 0]
        chance = np.where(counts < _FEWEST_ROWS, 1, 1 / counts)
        alone = np.eye(heads)[0]

        def worth(shares: np.ndarray, before: np.ndarray) -> float:
            detected, proved = recalls(shares) - before
            gains = proved + detected + (_LOSS_AVERSION - 1) * np.minimum(detected + chance, 0)
            assumed = self.merits @ np.cbrt(shares) - _COST_OF_A_HEAD * np.count_nonzero(shares[1:])
            return float(gains.sum() / max(len(gains), 1) + assumed)

        def best_with(others: frozenset[int], before: np.ndarray) -> tuple[float, np.ndarray, frozenset[int]]:
            needs = self.needs * np.isin(np.arange(heads), list(others))
            choices = [first * alone + (1 - first) * needs / needs.sum() for first in _FIRST_SHARES if others]
            values = [worth(shares, before) for shares in choices or [alone]]
            return max(values), (choices or [alone])[np.argmax(values)], others

        def best_among(offered: frozenset[int], rival: np.ndarray) -> np.ndarray:
            before = recalls(rival)
            path = [best_with(offered, before)]
            while optional := (others := path[-1][2]) - self.required:
                steps = (best_with(others - {head}, before) for head in optional)
                path.append(max(steps, key=lambda step: step[0]))
            return max(path, key=lambda step: step[0])[1]

        everyone = frozenset(range(1, heads))
        plain = best_among(everyone - self.extras, alone)
        return best_among(everyone, plain) if self.extras else plain
