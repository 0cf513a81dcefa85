"""The known formats: formats/NAME.toml, on top of the file in shared/ that it extends."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from nidsmith.records import read_settings
from nidsmith.schema.builtin import described_features
from nidsmith.schema.schema import UNKNOWN_METER

_FOLDER = Path(__file__).parent


@lru_cache(maxsize=4096)
def key(heading: str) -> str:
    """What is left of a heading without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading.casefold()) or heading


def find(headings: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """The headings that are wanted, in the order of `wanted`. An exact spelling wins over a near one."""
    exact = list(headings)
    near = {key(heading): heading for heading in reversed(exact)}
    found = (name if name in exact else near.get(key(name)) for name in wanted)
    return list(dict.fromkeys(heading for heading in found if heading is not None))


@dataclass(frozen=True, eq=False)
class Format:
    """How one tool writes flows. docs/formats.md explains each key."""

    name: str
    title: str
    meter: str
    rank: int = 0
    marks: Sequence[str] = ()
    most_rows: str = ""
    some_rows: str = ""
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    spans: Mapping[str, Sequence[str]] = field(default_factory=dict)
    identifiers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    endpoints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    oriented: str = ""
    label: Sequence[str] = ()
    verdict: Sequence[str] = ()
    verdicts: Sequence[str] = ("0", "1")
    always: Sequence[str] = ()
    time: Sequence[str] = ()
    ignored: Sequence[str] = ()
    headerless: Sequence[str] = ()
    after_features: Sequence[str] = ()
    benign: str = "Benign"
    classes: Mapping[str, str] = field(default_factory=dict)
    placeholders: Sequence[str] = ()
    unset: Sequence[str] = ()
    only: Mapping[str, str] = field(default_factory=dict)
    needs: Sequence[str] = ()
    optional: Sequence[str] = ()
    alternatives: Mapping[str, str] = field(default_factory=dict)
    log: bool = False
    one_way: bool = False
    cased: Sequence[str] = ()
    day_first: bool = False
    twelve_hour_clock: bool = False
    measures: str = ""
    remedy: str = ""

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return () if self.meter == UNKNOWN_METER else tuple(described_features(self.meter))

    @cached_property
    def feature_of(self) -> dict[str, str]:
        """The feature behind each heading's key. A feature's own name always counts as a heading."""
        return {key(h): name for name in self.feature_names for h in (name, *self.features.get(name, ()))}

    def standard_headings(self, width: int) -> Sequence[str] | None:
        """The names of a file that has no header, if this format can have so many columns."""
        if self.after_features and 0 <= width - len(self.feature_names) <= len(self.after_features):
            return (*self.feature_names, *self.after_features)[:width]
        return self.headerless if len(self.headerless) == width else None


@cache
def _shared(name: str) -> dict:
    return read_settings(_FOLDER / "shared" / f"{name}.toml")


@cache
def any_table() -> Format:
    return Format("table", **_shared("table"))


@cache
def known_formats() -> tuple[Format, ...]:
    """In the order in which they are tried. Each also knows the names that any table may use."""
    formats, table = [], any_table()
    for path in sorted((_FOLDER / "formats").glob("*.toml")):
        own = read_settings(path)
        base = _shared(own.pop("extends")) if "extends" in own else {}
        found = Format(path.stem, **(base | own))
        lists: dict[str, Any] = {
            k: [*getattr(found, k), *getattr(table, k)] for k in ("label", "time", "ignored", "placeholders")
        }
        lists |= {k: getattr(table, k) | getattr(found, k) for k in ("identifiers", "endpoints")}
        formats.append(replace(found, **lists))
    return tuple(sorted(formats, key=lambda found: found.rank))


def formats_of(meter: str) -> list[Format]:
    return [found for found in known_formats() if found.meter == meter]
