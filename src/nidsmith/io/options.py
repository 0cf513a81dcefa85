"""What the user may say about how to read a table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from nidsmith.files import PathLike
from nidsmith.io.cells.names import tidy
from nidsmith.records import Record
from nidsmith.table.layout import Layout


class ReadKeywords(TypedDict, total=False):
    """The ReadOptions that every function which reads labelled flows takes as keywords."""

    label: str | None
    benign: str | Sequence[str] | None
    schema: PathLike | None
    encoding: str | None


@dataclass(frozen=True)
class ReadOptions(Record):
    """`label` names the label column, `benign` its harmless value or values, and `schema` a schema file.

    `encoding` is that of text files, if it is not UTF-8. `remembered` is the layout of a model's training
    table. It stands in for the options given then. If `needed` names some of the wanted features, the
    others may come empty and unchecked, which saves parsing them.
    """

    label: str | None = None
    benign: str | Sequence[str] | None = None
    schema: PathLike | None = None
    remembered: Layout | None = None
    encoding: str | None = None
    needed: frozenset[str] | None = None

    @property
    def benign_labels(self) -> list[str]:
        several = isinstance(self.benign, Collection) and not isinstance(self.benign, str)
        given: Any = self.benign if several else [self.benign]
        return [tidy(str(label)) for label in given if label is not None]
