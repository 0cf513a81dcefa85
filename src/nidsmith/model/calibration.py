"""New thresholds for a finished model, from benign rows that it was not fitted on."""

from dataclasses import replace

import numpy as np

from nidsmith.model.episode_part import least_threshold
from nidsmith.model.model import Head, Model
from nidsmith.model.provenance import Calibration
from nidsmith.model.thresholds import shared_thresholds

# Away from where its attacks were recorded, the other heads find little, but for those of episodes.
_TRAVELLING_SHARE, _EPISODES_SHARE = 0.85, 0.3


def shared_for_elsewhere(heads: tuple[Head, ...]) -> tuple[Head, ...]:
    """With most of the budget for the travelling head, if there is one."""
    wanted = {"travelling": _TRAVELLING_SHARE, "episode": _EPISODES_SHARE, "": 1 - _TRAVELLING_SHARE}
    groups = [head.role if head.role in wanted else "" for head in heads]
    if "travelling" not in groups:
        return heads
    shares = np.array([head.share for head in heads])
    shares *= [wanted[group] / shares[np.equal(groups, group)].sum() for group in groups]
    return tuple(
        replace(head, share=float(share)) for head, share in zip(heads, shares / shares.sum(), strict=True)
    )


def set_thresholds(
    heads: tuple[Head, ...], benign_scores: np.ndarray, false_alarms: float
) -> tuple[tuple[Head, ...], Calibration]:
    """`benign_scores` has a row of log-odds for each head."""
    thresholds = shared_thresholds(benign_scores, np.array([head.share for head in heads]), false_alarms)
    floors = [least_threshold(false_alarms) if head.role == "episode" else -np.inf for head in heads]
    thresholds = np.maximum(thresholds, floors)
    alarms = int((benign_scores > thresholds[:, None]).any(axis=0).sum())
    return (
        tuple(replace(head, threshold=float(value)) for head, value in zip(heads, thresholds, strict=True)),
        Calibration(false_alarms, benign_scores.shape[1], alarms),
    )


def recalibrate(model: Model, benign_rows: np.ndarray, false_alarms: float) -> Model:
    scores = np.array([head.log_odds(benign_rows) for head in model.heads])
    heads, calibration = set_thresholds(model.heads, scores, false_alarms)
    provenance = replace(
        model.provenance,
        settings=replace(model.provenance.settings, false_alarms=false_alarms),
        calibration=calibration,
        is_blind=False,
        steps=(*model.provenance.steps, f"Thresholds reset on {len(benign_rows):,} new benign rows."),
    )
    return replace(model, heads=heads, provenance=provenance)
