"""What every command's result can do: show itself in a terminal or a notebook, and save itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl

from nidsmith.files import PathLike, write_bytes
from nidsmith.records import to_json, to_plain
from nidsmith.report.document import Document, Section, Text

REPORT_FILES = ("report.html", "report.json")
# Where results keep their figures by class, the most telling first.
_BY_CLASS = ("scores.metrics.per_class", "per_class", "after.per_class", "cross_validated", "classes")


def notes_section(notes: Iterable[str]) -> Section:
    return Section("Notes", [Text(note, warning=True) for note in dict.fromkeys(notes)])


class Result(ABC):
    """Subclasses are dataclasses with `repr=False`, so that the prompt shows the summary."""

    @abstractmethod
    def document(self) -> Document:
        """Everything that the result has to say."""

    def summary(self) -> Document:
        """What a terminal shows."""
        return self.document()

    def to_json(self) -> str:
        return to_json(self)

    def to_frame(self) -> pl.DataFrame:
        """The result's own table if it has one, else a row for each class, else one row of its figures.

        Nested figures get dotted names, such as `f1.value` and `f1.low`.
        """
        if isinstance(table := getattr(self, "table", None), pl.DataFrame):
            return table
        for path in _BY_CLASS:
            with suppress(AttributeError):
                by_class = to_plain(attrgetter(path)(self)).items()
                rows = [
                    {"class": name, **(row if isinstance(row, dict) else {"rows": row})}
                    for name, row in by_class
                ]
                return pl.json_normalize(rows, max_level=1, infer_schema_length=None)
        return pl.json_normalize([to_plain(self)], strict=False)

    def write_report(self, folder: PathLike) -> Path:
        """Write report.html and report.json into `folder`, and return the first one's path."""
        from nidsmith.report.rendering.html import to_html

        page, data = (Path(folder) / name for name in REPORT_FILES)
        html = to_html(self.document())
        write_bytes(data, f"{self.to_json()}\n".encode())
        write_bytes(page, html.encode())
        return page

    def __rich__(self) -> Any:
        from nidsmith.report.rendering.terminal import to_terminal

        return to_terminal(self.summary())

    def __repr__(self) -> str:
        from rich.console import Console

        console = Console(width=110, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get().rstrip()

    def __str__(self) -> str:
        return Result.__repr__(self)

    def _repr_html_(self) -> str:
        from nidsmith.report.rendering.html import to_html_fragment

        return to_html_fragment(self.document())
