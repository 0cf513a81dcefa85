"""The learnt shift: an optimal transport map from the lab's benign flows to the network's."""

from dataclasses import replace

import numpy as np

from nidsmith.synthesis.shifts.conversations import Conversations

_MATCHED_ROWS = 1000
_NEIGHBOURS = 20
# Each quantity that moves, with the amount of it that counts as next to nothing.
_UNITS = {
    "seconds": 1e-4, "wait": 1e-4, "sent_packets": 1, "reply_packets": 1,
    "sent_bytes": 1, "reply_bytes": 1, "longest_sent": 1, "longest_reply": 1,
}  # fmt: skip


def transport_shift(
    talks: Conversations, lab: Conversations, network: Conversations | None, random: np.random.Generator
) -> Conversations:
    """Pair samples of the two networks at the least cost, and move each flow as a lab flow near it moved."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist

    assert network is not None
    start, end = (_logs(side.take(random.integers(len(side), size=_MATCHED_ROWS))) for side in (lab, network))
    steps = end[linear_sum_assignment(cdist(start, end, "sqeuclidean"))[1]] - start
    places = _logs(talks)
    near = KDTree(start).query(places, _NEIGHBOURS)[1]
    moved = places + steps[near[np.arange(len(near)), random.integers(_NEIGHBOURS, size=len(near))]]
    changes = {}
    for (name, unit), logs in zip(_UNITS.items(), moved.T, strict=True):
        # What a flow lacks, such as a reply, it does not gain; what it has, it does not lose.
        before = getattr(talks, name)
        changes[name] = np.where(before > 0, np.maximum(np.expm1(logs) * unit, np.minimum(before, unit)), 0)
    return replace(talks, **changes)


def _logs(talks: Conversations) -> np.ndarray:
    return np.column_stack([np.log1p(getattr(talks, name) / unit) for name, unit in _UNITS.items()])
