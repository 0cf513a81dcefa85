"""The schemas of known meters: features in meters/NAME.toml, relations in relations/NAME.toml."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from nidsmith.records import read_settings
from nidsmith.schema.feature import Feature
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema

_FOLDER = Path(__file__).parent


@cache
def builtin_schema(meter: str) -> Schema:
    features = described_features(meter)
    return Schema(
        meter,
        tuple(Feature(name, **properties) for name, properties in features.items()),
        tuple(rule for rule in _relations(meter) if {rule.feature, *rule.inputs} <= features.keys()),
    )


def with_own_relations_declared(schema: Schema) -> Schema:
    """Files of format 1 do not say which relations were learnt, so only the meter's own count as declared."""
    if all(rule.declared for rule in schema.relations):
        return schema
    is_known = schema.meter in {path.stem for path in (_FOLDER / "relations").iterdir()}
    own = _relations(schema.meter) if is_known else []
    rules = (replace(rule, declared=rule.declared or rule in own) for rule in schema.relations)
    return replace(schema, relations=tuple(rules))


@cache
def described_features(meter: str) -> dict[str, dict[str, Any]]:
    """A meter may extend another, without some of its features."""
    described = read_settings(_FOLDER / "meters" / f"{meter}.toml")
    inherited = described_features(described["extends"]) if "extends" in described else {}
    features = inherited | described["features"]
    return {name: feature for name, feature in features.items() if name not in described.get("without", ())}


def _relations(meter: str) -> list[Relation]:
    """A meter may take over another's relations, without some: named in full, or by their feature."""
    path = _FOLDER / "relations" / f"{meter}.toml"
    described = read_settings(path) if path.exists() else {}
    inherited = _relations(described["extends"]) if "extends" in described else []
    own = [
        replace(Relation(*text.split(maxsplit=2)), declared=True) for text in described.get("relations", ())
    ]
    without = set(described.get("without", ()))
    return [rule for rule in inherited if not without & {rule.feature, str(rule)}] + own
