"""What a model learnt from where, and what each step towards other networks gained."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nidsmith.evaluation.confidence import Estimate
from nidsmith.table.flows import Flows


@dataclass(frozen=True)
class TransferStep:
    """One head with the whole budget. Detection is the mean over attack labels."""

    name: str
    false_alarms: Estimate
    detected: float
    shifted_detected: float


@dataclass(frozen=True)
class Transfer:
    """`set_aside` gives the reason for each feature that the travelling head does not read.

    With a network, `lab_false_alarms` is measured on the lab's held-out benign rows.
    """

    shift: str
    lab_attack_rows: int
    lab_benign_rows: int
    network_rows: int
    portable: tuple[str, ...]
    set_aside: dict[str, str]
    lab_false_alarms: Estimate
    steps: tuple[TransferStep, ...]


def mean_by_label(flows: Flows, alerts: np.ndarray) -> float:
    """The share of attack rows that raise an alert, with every label counting alike."""
    attacks = flows.tags.with_columns(alert=alerts).filter(pl.col("class") != flows.benign)
    shares = attacks.group_by(pl.coalesce("label", "class")).agg(pl.col("alert").mean())["alert"].sort()
    return float(shares.to_numpy().mean()) if len(shares) else np.nan
