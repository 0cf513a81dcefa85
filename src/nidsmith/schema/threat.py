"""What an attacker may change in a flow: for each class, which features, which way and how far."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from nidsmith.errors import InputError
from nidsmith.records import Record
from nidsmith.schema.formula import Tree, names_in, parse_formula
from nidsmith.schema.roles import AttackerRole, role_by_name
from nidsmith.schema.schema import Schema

# A number, a percentage of the feature's own value, or a formula over the unchanged row.
Amount = float | str
# Infinity as JSON can hold it.
UNLIMITED = "inf"


def amount_formula(feature: str, amount: Amount) -> Tree:
    if not isinstance(amount, str) or amount == UNLIMITED:
        if not float(amount) >= 0:
            raise InputError(f"the amount for {feature!r} is {amount}, but must be 0 or more")
        return float(amount)
    if percentage := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", amount):
        return ("*", float(percentage[1]) / 100, ("max", feature, ("-", 0.0, feature)))
    return parse_formula(amount)


@dataclass(frozen=True)
class Allowance(Record):
    """Changes that `classes` of these `roles` may make, on flows of these `meters`. An empty list means all.

    A free feature takes any valid value. `grow` and `shrink` give the most that may be added or taken away.
    An empty cell of a feature in `unset` counts as 0, and may be set. A class of unknown role has the
    allowance on the rows that `fits` is true of, or on all rows if there is no such formula.
    """

    classes: tuple[str, ...] = ()
    free: tuple[str, ...] = ()
    grow: dict[str, Amount] = field(default_factory=dict)
    shrink: dict[str, Amount] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    roles: tuple[AttackerRole, ...] = ()
    fits: str = ""
    meters: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.names()

    @property
    def moves(self) -> set[str]:
        return {*self.free, *self.grow, *self.shrink, *self.unset}

    def names(self) -> set[str]:
        """Every feature that is named, in formulas too."""
        formulas = [amount_formula(*entry) for entry in (*self.grow.items(), *self.shrink.items())]
        return self.moves.union(*map(names_in, [*formulas, parse_formula(self.fits or "1")]))


@dataclass(frozen=True)
class ThreatModel(Record):
    """Features that no allowance names are frozen, unless they follow from one that moves.

    `fixed` says in words what is frozen. `roles` overrules the role that a class's name suggests. In each
    group of `one_hot`, exactly one feature is 1.
    """

    name: str = "custom"
    description: str = ""
    allow: tuple[Allowance, ...] = ()
    fixed: str = ""
    roles: dict[str, AttackerRole] = field(default_factory=dict)
    one_hot: tuple[tuple[str, ...], ...] = ()

    @property
    def has_roles(self) -> bool:
        return any(entry.roles for entry in self.allow)

    def role_of(self, attack: str) -> AttackerRole | None:
        given = {name.casefold(): role for name, role in self.roles.items()}
        return given.get(attack.casefold()) or role_by_name(attack)

    def blocks_of(self, attack: str) -> tuple[Allowance, ...]:
        """A class that is named nowhere gets every allowance, so that an omission never flatters a model."""
        named = [attack.casefold() in map(str.casefold, entry.classes) for entry in self.allow]
        return tuple(
            entry
            for entry, own in zip(self.allow, named, strict=True)
            if own or not entry.classes or not any(named)
        )

    def allowances_of(self, attack: str) -> tuple[Allowance, ...]:
        """Those of its blocks that suit the class's role. Only for an unknown role do they keep `fits`."""
        if (role := self.role_of(attack)) is None:
            return self.blocks_of(attack)
        return tuple(replace(e, fits="") for e in self.blocks_of(attack) if role in (e.roles or [role]))

    def movable(self, attack: str, schema: Schema) -> frozenset[str]:
        return self.moved_by(self.allowances_of(attack), schema)

    def moved_by(self, entries: Iterable[Allowance], schema: Schema) -> frozenset[str]:
        """What these allowances name, and what follows by any equality or one-hot group."""
        links = [(rule.inputs, {rule.feature}) for rule in schema.relations if rule.op == "="]
        links += [(frozenset(group), set(group)) for group in self.one_hot]
        moving: set[str] = set().union(*(entry.moves for entry in entries))
        while following := {name for inputs, names in links if inputs & moving for name in names} - moving:
            moving |= following
        return frozenset(moving & schema.index.keys())

    def binding(self, schema: Schema) -> Schema:
        """The schema with only the relations that apply to an attacker.

        One that was merely learnt may be an accident of the data, so it never confines a feature. A learnt
        equality stays only to move a feature that would otherwise be frozen.
        """
        named: set[str] = set().union(*(entry.moves for entry in self.allow), *self.one_hot)
        moving = self.moved_by(self.allow, schema)
        kept = [r for r in schema.relations if r.declared or (r.op == "=" and r.feature in moving - named)]
        return replace(schema, relations=tuple(kept))
