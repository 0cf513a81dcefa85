"""The schemas of known meters: features in meters/NAME.toml, relations in relations/NAME.toml."""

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
    features = _features(meter)
    relations_file = _FOLDER / "relations" / f"{meter}.toml"
    relations = read_settings(relations_file)["relations"] if relations_file.exists() else []
    return Schema(
        meter,
        tuple(Feature(name, **properties) for name, properties in features.items()),
        tuple(Relation(*text.split(maxsplit=2)) for text in relations),
    )


def _features(meter: str) -> dict[str, dict[str, Any]]:
    """A meter may extend another, without some of its features."""
    described = read_settings(_FOLDER / "meters" / f"{meter}.toml")
    features = (_features(described["extends"]) if "extends" in described else {}) | described["features"]
    return {name: feature for name, feature in features.items() if name not in described.get("without", ())}
