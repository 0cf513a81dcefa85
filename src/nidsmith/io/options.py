"""What the user may say about how to read a table."""

from dataclasses import dataclass

from nidsmith.files import PathLike
from nidsmith.records import Record
from nidsmith.table.layout import Layout


@dataclass(frozen=True)
class ReadOptions(Record):
    """`label` names the label column, `benign` its harmless value, and `schema` a schema file.

    `remembered` is the layout of a model's training table. It stands in for the options given then.
    """

    label: str | None = None
    benign: str | None = None
    schema: PathLike | None = None
    remembered: Layout | None = None
