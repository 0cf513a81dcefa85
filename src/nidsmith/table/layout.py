"""How a table's own columns map to features, labels and pass-through columns."""

from dataclasses import dataclass, field
from typing import Literal

from nidsmith.records import Record

Role = Literal["feature", "label", "verdict", "time", "identifier", "copy", "ignored"]


@dataclass(frozen=True)
class Column(Record):
    """One column of the input. Its value times `scale` is in the feature's unit.

    `heading` is trimmed and unique; `written` is the file's spelling, where that differs. `name` is the
    feature's name (for a copy, of the feature that it repeats) or, for an identifier, what it identifies:
    src_ip, src_port, dst_ip, dst_port, protocol, flow_id, community_id, uid, or nothing. The time column that
    orders the rows is named "@start". A verdict is a second label column that only tells benign rows from
    attacks, and `verdicts` are its two values in that order. `filled` marks a feature that no training
    row left empty.
    """

    heading: str
    role: Role = "feature"
    name: str = ""
    scale: float = 1.0
    written: str | None = None
    verdicts: tuple[str, ...] = ()
    filled: bool = False


@dataclass(frozen=True)
class Layout(Record):
    """The input's columns in their own order, its benign class, and the classes that the user gave labels."""

    format: str = "table"
    columns: tuple[Column, ...] = ()
    benign: str = "Benign"
    classes: dict[str, str] = field(default_factory=dict, hash=False)

    def heading_of(self, name: str) -> str | None:
        return next((column.heading for column in self.columns if column.name == name), None)

    def with_role(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]
