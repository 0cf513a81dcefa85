"""Rules that silence alerts."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.monitor.rules import LastMoment, Rule, Rules, comparable, in_utc, several
from nidsmith.records import parse, read_settings
from nidsmith.table.flows import Flows

_EXAMPLE = 'rules = [{ source = "10.0.0.5", ports = 443 }]'


@dataclass(frozen=True)
class Silence(Rule):
    """`expires` is by the clock on the wall, where `start` and `end` are by the flow's."""

    label: str = "Benign"
    classes: Annotated[str | tuple[str, ...] | None, Field(alias="class")] = None
    probes: bool = False
    expires: LastMoment | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.classes == ():
            raise InputError("the list of classes is empty. Fill it, or leave its key out to match any class")

    @property
    def conditions(self) -> list[str]:
        return [*super().conditions, *["class"] * bool(self.classes), *["probe"] * self.probes]

    def has_expired(self) -> bool:
        return self.expires is not None and in_utc(self.expires) < _now()


@dataclass(frozen=True)
class Silences(Rules):
    rules: tuple[Silence, ...] = ()


class Allowlist:
    """The rules of `--ignore`. `classes` are the names that an alert can have."""

    def __init__(self, source: PathLike | Mapping[str, Any], classes: Collection[str] = ()) -> None:
        self._source, self._classes = source, {name.lower() for name in classes}
        self._name = "the ignore rules" if isinstance(source, Mapping) else source
        self._version = self._file_version()
        self._rules = self._read()
        self._compile()

    @property
    def notes(self) -> list[str]:
        """Rules that cannot do what their writer meant."""
        notes = []
        for number, rule in enumerate(self._rules, 1):
            if rule.has_expired():
                notes.append(f"Rule {number} of {self._name} expired on {rule.expires:%Y-%m-%d}.")
            elif unknown := [name for name in several(rule.classes) if name.lower() not in self._classes]:
                notes.append(
                    f"Rule {number} of {self._name} names the class {unknown[0]!r}, which the model lacks."
                )
        return notes

    def refresh(self, note: Callable[[str], None]) -> None:
        """Takes up a changed file and expired rules. A file with a fault leaves the rules as they were."""
        earlier = self._rules
        if (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._rules = self._read()
                note(f"Read {len(self._rules):,} rules from {self._name}.")
            except InputError as error:
                note(f"{error} The earlier rules still hold.")
        if self._rules is not earlier or self._next_expiry < _now():
            self._compile()
            for text in self.notes:
                note(text)

    def silences(self, alerts: pl.DataFrame) -> pl.Series:
        """For the columns of `comparable`, with `class` and `probe`."""
        named = alerts.with_columns(pl.col("class").str.to_lowercase())
        return named.with_columns(silenced=self._matches)["silenced"]

    def benign(self, flows: Flows, classes: pl.Series) -> np.ndarray:
        """The flows that the rules vouch for, if they alert under these classes. Probes are only noise."""
        self._classes = {name.lower() for name in classes.unique().drop_nulls() if name != flows.benign}
        self._compile()
        named = comparable(flows).with_columns(classes.alias("class"), probe=False)
        return self.silences(named).to_numpy()

    def pinpointed(self, flows: Flows) -> np.ndarray:
        """The flows of rules that name both ends, under any class."""
        narrow = (rule for rule in self._rules if rule.source and rule.destination and not rule.probes)
        tests = (rule.matches() for rule in narrow if not rule.has_expired())
        return comparable(flows).with_columns(found=pl.any_horizontal(False, *tests))["found"].to_numpy()

    def _compile(self) -> None:
        active = [rule for rule in self._rules if not rule.has_expired()]
        self._next_expiry = min(
            (in_utc(rule.expires) for rule in active if rule.expires), default=datetime.max
        )
        self._matches = pl.any_horizontal(pl.lit(False), *map(self._condition, active)).fill_null(False)

    def _condition(self, rule: Silence) -> pl.Expr:
        # In a rules file that was written for `label`, the label is the class.
        names = [name.lower() for name in several(rule.classes)] or list({rule.label.lower()} & self._classes)
        tests = [
            rule.matches(),
            *[pl.col("class").is_in(names)] * bool(names),
            *[pl.col("probe")] * rule.probes,
        ]
        return pl.all_horizontal(tests)

    def _read(self) -> tuple[Silence, ...]:
        try:
            content = dict(self._source) if isinstance(self._source, Mapping) else read_settings(self._source)
            return parse(Silences, content, self._name).rules
        except InputError as error:
            raise InputError(f"{str(error).rstrip('.')}. An ignore file looks like: {_EXAMPLE}.") from error

    def _file_version(self) -> tuple[int, ...] | None:
        if isinstance(self._source, Mapping):
            return None
        try:
            stat = Path(self._source).stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns


def rule_text(conditions: Mapping[str, Sequence[str | int | bool]]) -> str:
    """One line for the `rules` list of an ignore file."""
    values = {key: list(given) if len(given) > 1 else given[0] for key, given in conditions.items() if given}
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return f"{{ {', '.join(pairs)} }}"


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
