"""What a report says, apart from how it is shown. All strings are plain text; renderers escape them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# A float shows with three decimals, an int with thousands separators, None as a dash.
Cell = str | int | float | None


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def numeric_columns(self) -> list[bool]:
        """Which columns hold figures only, written out or not, and so are aligned to the right."""
        return [
            index > 0
            and not any(isinstance(cell := row[index], str) and cell[:1].isalpha() for row in self.rows)
            for index in range(len(self.headings))
        ]


@dataclass(frozen=True)
class Lines:
    """A line chart. Each series is its x values and its y values."""

    title: str
    x_label: str
    y_label: str
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    log_x: bool = False


@dataclass(frozen=True)
class Bars:
    """A bar chart. Each series has one value for each group. Charts with the same `most` share a scale."""

    title: str
    value_label: str
    groups: Sequence[str]
    series: Mapping[str, Sequence[float]]
    most: float | None = None


@dataclass(frozen=True)
class HeatMap:
    title: str
    names: Sequence[str]
    values: Sequence[Sequence[float]]

    @property
    def is_wide(self) -> bool:
        return len(self.names) > 15


Chart = Lines | Bars | HeatMap
Block = Text | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Answer:
    """One question of the first screen, answered in plain words under an optional `headline` figure."""

    question: str
    answer: str
    headline: str = ""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str = ""
    answers: Sequence[Answer] = ()
    sections: Sequence[Section] = ()
