"""What an attacker may change in a flow: for each class, which features, which way and how far."""

import re
from dataclasses import dataclass, field

from nidsmith.errors import InputError
from nidsmith.records import Record
from nidsmith.schema.formula import Tree, names_in, parse_formula
from nidsmith.schema.schema import Schema

# A number, a percentage of the feature's own value, or a formula over the unchanged row.
Amount = float | str


def amount_formula(feature: str, amount: Amount) -> Tree:
    if not isinstance(amount, str):
        if not amount >= 0:
            raise InputError(f"the amount for {feature!r} is {amount}, but must be 0 or more")
        return float(amount)
    if percentage := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", amount):
        return ("*", float(percentage[1]) / 100, ("max", feature, ("-", 0.0, feature)))
    return parse_formula(amount)


@dataclass(frozen=True)
class Allowance(Record):
    """Changes that `classes` may make; without `classes`, every class may.

    A free feature takes any valid value. `grow` and `shrink` give the most that may be added or taken away.
    """

    classes: tuple[str, ...] = ()
    free: tuple[str, ...] = ()
    grow: dict[str, Amount] = field(default_factory=dict)
    shrink: dict[str, Amount] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names()

    def names(self) -> set[str]:
        """Every feature that is named, in amounts too."""
        amounts = [amount_formula(*entry) for entry in (*self.grow.items(), *self.shrink.items())]
        return {*self.free, *self.grow, *self.shrink}.union(*map(names_in, amounts))


@dataclass(frozen=True)
class ThreatModel(Record):
    """Features that no allowance names are frozen, unless the schema derives them from one that moves."""

    name: str = "custom"
    description: str = ""
    allow: tuple[Allowance, ...] = ()

    def allowances_of(self, attack: str) -> tuple[Allowance, ...]:
        """A class that is named nowhere gets every allowance, so that an omission never flatters a model."""
        named = [attack.casefold() in map(str.casefold, entry.classes) for entry in self.allow]
        return tuple(
            entry
            for entry, own in zip(self.allow, named, strict=True)
            if own or not entry.classes or not any(named)
        )

    def movable(self, attack: str, schema: Schema) -> frozenset[str]:
        entries = self.allowances_of(attack)
        moving = {name for entry in entries for name in (*entry.free, *entry.grow, *entry.shrink)}
        while following := {
            rule.feature for rule in schema.relations if rule.op == "=" and rule.inputs & moving
        }.difference(moving):
            moving |= following
        return frozenset(moving & schema.index.keys())
