"""Thresholds for a false-alarm budget, from scores of rows that the scorer was not fitted on."""

import numpy as np

_MIN_ROWS_FOR_OWN_THRESHOLD = 20
# Sums of the same leaves in another order differ by far less than this; a tie must stay no alert.
_TIE_GAP = 1e-9


def shared_thresholds(
    benign_scores: np.ndarray, shares: np.ndarray, false_alarms: float, among: int = 0
) -> np.ndarray:
    """A threshold for each head (a row of `benign_scores`), so that all together keep to the budget.

    Heads take their `shares` of the alarms in turn. A row that already alarms costs a later head nothing.
    If only the rows with high scores are given, they are `among` so many.
    """
    heads, rows = benign_scores.shape
    # A new benign row beats the k-th highest of n scores with probability k / (n + 1), so even a head with
    # no alarm here spends one.
    allowed = max(int(false_alarms * ((among or rows) + 1)) - heads, 0)
    thresholds = np.full(heads, np.inf)
    totals = (allowed * (np.cumsum(shares) / np.cumsum(shares)[-1])).astype(int)
    # What ties keep one head from using goes to the next, and at last back to the first.
    for head, total in (*enumerate(totals), (0, allowed)):
        thresholds[head] = np.inf
        quiet = benign_scores[head, (benign_scores <= thresholds[:, None]).all(axis=0)]
        thresholds[head] = np.partition(quiet, rows - total - 1)[rows - total - 1] + _TIE_GAP
    return thresholds


def class_margin(margins: np.ndarray, correct: np.ndarray, weights: np.ndarray, support: float) -> float:
    """How much to raise the threshold of one class for the best F1.

    The arrays describe the alerts named as that class; `support` is how many rows it really has.
    """
    if support < _MIN_ROWS_FOR_OWN_THRESHOLD or not correct.any():
        return 0.0
    order = np.argsort(-margins, kind="stable")
    ranked = margins[order]
    f1 = 2 * np.cumsum((weights * correct)[order]) / (np.cumsum(weights[order]) + support)
    # No threshold can part equal scores.
    f1[:-1][ranked[:-1] == ranked[1:]] = 0
    best = int(f1.argmax())
    return 0.0 if best == len(ranked) - 1 else float(ranked[best : best + 2].mean())
