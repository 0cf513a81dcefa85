"""The features that one meter gives, and the relations between them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from nidsmith.errors import InputError
from nidsmith.records import Record
from nidsmith.schema.feature import Feature
from nidsmith.schema.relation import Relation

# The meter of a table that matches no known format.
UNKNOWN_METER = "unknown"
# The meter of a model that reads only what all meters measure alike, and so the flows of any of them.
CONNECTION_METER = "connection"


@dataclass(frozen=True)
class Schema(Record):
    meter: str
    features: tuple[Feature, ...]
    relations: tuple[Relation, ...] = ()

    def __post_init__(self) -> None:
        if len(self.index) < len(self.features):
            raise InputError("two features have the same name")
        for relation in self.relations:
            if unknown := {relation.feature, *relation.inputs} - self.index.keys():
                raise InputError(f"the relation '{relation}' names {sorted(unknown)}, which are no features")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def derived(self) -> frozenset[str]:
        """Features that follow wholly from others."""
        return frozenset(relation.feature for relation in self.relations if relation.op == "=")

    def __getitem__(self, name: str) -> Feature:
        return self.features[self.index[name]]

    def select(self, names: Collection[str]) -> Schema:
        """These features alone, in the schema's order, with the relations that need no others."""
        kept = set(names)
        return Schema(
            self.meter,
            tuple(feature for feature in self.features if feature.name in kept),
            tuple(rule for rule in self.relations if rule.feature in kept and rule.inputs <= kept),
        )
