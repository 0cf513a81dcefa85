"""Thresholds for a false-alarm budget, from scores of rows that the scorer was not fitted on."""

import numpy as np

_MAIN_SHARES = (0.25, 0.5, 0.75, 0.9)
# The mean recall over classes that the main head may give up to make room for other heads.
_RECALL_TOLERANCE = 0.003
_MIN_ROWS_FOR_OWN_THRESHOLD = 20
# Sums of the same leaves in another order differ by far less than this; a tie must stay no alert.
_TIE_GAP = 1e-9


def shared_thresholds(benign_scores: np.ndarray, shares: np.ndarray, false_alarms: float) -> np.ndarray:
    """A threshold for each head (a row of `benign_scores`), so that all together keep to the budget.

    Heads get alarms in proportion to `shares`. Where they alarm on the same rows, all get more.
    """
    heads, rows = benign_scores.shape
    # A new benign row beats the k-th highest of n scores with probability k / (n + 1), so even a head with
    # no alarm here spends one.
    allowed = max(int(false_alarms * (rows + 1)) - heads, 0)
    descending = -np.sort(-benign_scores, axis=1)

    def thresholds(scale: int) -> np.ndarray:
        places = np.minimum((scale * shares / shares.max()).astype(int), rows - 1)
        return descending[np.arange(heads), places] + _TIE_GAP

    low, high = 0, allowed
    while low < high:
        middle = (low + high + 1) // 2
        fits = (benign_scores > thresholds(middle)[:, None]).any(axis=0).sum() <= allowed
        low, high = (middle, high) if fits else (low, middle - 1)
    return thresholds(low)


def main_share(scores: np.ndarray, labels: np.ndarray, false_alarms: float) -> float:
    """The least part of the budget with which the main head finds nearly all that it would with the whole."""
    benign = scores[None, labels == 0]
    counts = np.bincount(labels)[1:]

    def mean_recall(share: float) -> float:
        found = scores > shared_thresholds(benign, np.ones(1), false_alarms * share)[0]
        hits = np.bincount(labels, found)[1:]
        # One row more or less is noise, however small its class.
        return float(np.mean(hits / np.maximum(counts, 100)))

    enough = mean_recall(1.0) - _RECALL_TOLERANCE
    return next((share for share in _MAIN_SHARES if mean_recall(share) >= enough), 1.0)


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
