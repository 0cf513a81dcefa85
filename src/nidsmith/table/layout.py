"""How a table's own columns map to features, labels and pass-through columns."""

from dataclasses import dataclass
from typing import Literal

from nidsmith.records import Record

Role = Literal["feature", "label", "time", "identifier", "ignored"]


@dataclass(frozen=True)
class Column(Record):
    """One column of the input. Its value times `scale` is in the feature's unit.

    `name` is the feature's name or, for an identifier, what it identifies: src_ip, src_port, dst_ip,
    dst_port, protocol, flow_id, uid, or nothing.
    """

    heading: str
    role: Role = "feature"
    name: str = ""
    scale: float = 1.0


@dataclass(frozen=True)
class Layout(Record):
    """The input's columns in their own order."""

    format: str = "table"
    columns: tuple[Column, ...] = ()

    def heading_of(self, name: str) -> str | None:
        return next((column.heading for column in self.columns if column.name == name), None)
