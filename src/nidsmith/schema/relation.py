"""A rule that ties one feature to others."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from nidsmith.records import Record
from nidsmith.schema.formula import Tree, names_in, parse_formula


@dataclass(frozen=True)
class Relation(Record):
    """`feature op formula`. Repair moves only `feature`, so a schema's relations form a program in order.

    A `declared` relation holds by construction, as a meter's own do. Any other was only seen to hold.
    """

    feature: str
    op: Literal["=", "<=", ">="]
    formula: str
    declared: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        parse_formula(self.formula)

    @property
    def tree(self) -> Tree:
        return parse_formula(self.formula)

    @cached_property
    def inputs(self) -> frozenset[str]:
        return names_in(self.tree)

    def __str__(self) -> str:
        return f"{self.feature} {self.op} {self.formula}"
