"""Flows as the few quantities that a network changes, and back to the meter's features."""

from dataclasses import dataclass, fields, replace

import numpy as np

from nidsmith.features.connection import TCP, view_features
from nidsmith.schema.causes import Causes
from nidsmith.schema.formula import evaluate
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows

FULL_SEGMENT = 1460
_FLOOD_CLASSES = r"(?i)\bd?dos|flood"


@dataclass(frozen=True, eq=False)
class Conversations:
    """An array for each quantity. Bytes are payload, and `wait` is the longest gap, in seconds."""

    port: np.ndarray
    tcp: np.ndarray
    midstream: np.ndarray
    benign: np.ndarray
    flood: np.ndarray
    seconds: np.ndarray
    wait: np.ndarray
    sent_packets: np.ndarray
    reply_packets: np.ndarray
    sent_bytes: np.ndarray
    reply_bytes: np.ndarray
    longest_sent: np.ndarray
    longest_reply: np.ndarray

    @classmethod
    def of(cls, flows: Flows, causes: Causes) -> Conversations:
        view = {column.name: column.to_numpy().astype(np.float64) for column in view_features(flows)}
        seconds, sent, reply = view["conn_seconds"], view["conn_sent_bytes"], view["conn_reply_bytes"]

        def part_of(whole: np.ndarray, name: str, otherwise: float) -> np.ndarray:
            if name not in causes.reads:
                return np.minimum(whole, otherwise)
            read = evaluate(causes.reads[name], lambda feature: flows.features[feature].to_numpy())
            return np.clip(np.nan_to_num(read), 0, whole)

        return cls(
            view["conn_port"],
            view["conn_protocol"] == TCP,
            view["conn_midstream"] > 0,
            flows.is_class(flows.benign),
            flows.classes.str.contains(_FLOOD_CLASSES).fill_null(False).to_numpy(),
            seconds,
            part_of(seconds, "wait", np.inf),
            view["conn_sent_packets"],
            view["conn_reply_packets"],
            sent,
            reply,
            part_of(sent, "longest_sent", FULL_SEGMENT),
            part_of(reply, "longest_reply", FULL_SEGMENT),
        )

    def __len__(self) -> int:
        return len(self.port)

    @property
    def has_payload(self) -> np.ndarray:
        return self.sent_bytes + self.reply_bytes > 0

    @property
    def is_probe(self) -> np.ndarray:
        """A knock at a port that goes no further."""
        return ~self.has_payload & ~self.midstream & (np.maximum(self.sent_packets, self.reply_packets) <= 2)

    def take(self, rows: np.ndarray) -> Conversations:
        return Conversations(*(getattr(self, field.name)[rows] for field in fields(self)))

    def changed(self, where: np.ndarray, **quantities: np.ndarray | float) -> Conversations:
        """With these quantities in the rows of the mask."""
        return replace(self, **{k: np.where(where, v, getattr(self, k)) for k, v in quantities.items()})


def follow(
    schema: Schema, causes: Causes, rows: np.ndarray, old: Conversations, new: Conversations
) -> np.ndarray:
    """The rows with the features that follow the quantities moved along. They still need repair."""

    def value(name: str) -> np.ndarray:
        if name in schema.index:
            return rows[:, schema.index[name]]
        which, quantity = name.split("_", 1)
        return getattr(new, quantity) - (getattr(old, quantity) if which == "more" else 0)

    moved = rows.copy(order="F")
    for name, quantity in causes.scales.items():
        before, after = getattr(old, quantity), getattr(new, quantity)
        ratio = np.divide(after, before, out=np.ones(len(rows)), where=before > 0)
        moved[:, schema.index[name]] = value(name) * ratio
    for name, formula in causes.sets.items():
        # What the meter left unset stays so.
        moved[:, schema.index[name]] = np.where(np.isnan(value(name)), np.nan, evaluate(formula, value))
    return moved
