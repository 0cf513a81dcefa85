"""From lists of options to the runs that they span."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from nidsmith.choices import name_and_settings
from nidsmith.errors import InputError
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, SHIFT_CHOICES, TrainingSettings, as_names
from nidsmith.pipeline.chosen_rows import augmenter
from nidsmith.records import Record, parse
from nidsmith.synthesis.registry import AUTO, DEFAULT_METHOD, NONE

MAX_RUNS = 10_000
EACH_LABEL = "each"


@dataclass(frozen=True)
class RunOptions(Record):
    """One run. The order is that in which runs share work: neighbours differ in the last options only."""

    seed: int = 0
    split: str | None = None
    leave_out: tuple[str, ...] | str | None = None
    keep_rows: dict[str, Annotated[int, Field(ge=0)]] | None = None
    without_features: tuple[str, ...] | str = ()
    augment: Any = NONE
    amount: float | Literal["auto"] | None = 4.0
    detector: Any = "boost"
    class_weights: bool = True
    benign_share: float | None = None
    shift: str = SHIFT_CHOICES[0]
    travelling: bool = True
    novelty: bool = False
    false_alarms: float = DEFAULT_FALSE_ALARMS

    @property
    def settings(self) -> TrainingSettings:
        shared = self.detector, self.false_alarms, self.seed, self.benign_share, self.class_weights
        return TrainingSettings(
            *shared,
            shift=self.shift,
            without_features=as_names(self.without_features),
            without_heads=() if self.travelling else ("travelling",),
        )

    @property
    def fixed_amount(self) -> float | None:
        """None if validation rows choose it."""
        return None if isinstance(self.amount, str) else self.amount


OPTIONS = tuple(field.name for field in fields(RunOptions))
# What is compared. The other options make the protocol, within which runs are paired.
METHOD_OPTIONS = (
    "detector",
    "augment",
    "amount",
    "class_weights",
    "benign_share",
    "shift",
    "travelling",
    "novelty",
    "without_features",
)


@dataclass(frozen=True, eq=False)
class GridRun:
    """`shown` has the options as results.csv gives them, and tells the runs of one grid apart."""

    options: RunOptions
    shown: dict[str, Any]

    def key(self, last: str) -> tuple[Any, ...]:
        """The options up to `last`."""
        return tuple(self.shown[name] for name in OPTIONS[: OPTIONS.index(last) + 1])


def as_lists(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Every option with its checked values, of which a single one needs no list."""
    lists = {}
    for name, usual in vars(RunOptions()).items():
        given = grid.get(name, usual)
        is_list = isinstance(given, list | tuple | range | np.ndarray) and name in grid
        if is_list and not 0 < len(given) <= MAX_RUNS:
            raise InputError(f"The grid gives {name} {len(given):,} values, but must give 1 to {MAX_RUNS:,}.")
        # TOML has no null.
        values = [
            None if value == "" and usual is None else value for value in (given if is_list else [given])
        ]
        lists[name] = [getattr(parse(RunOptions, {name: value}, "The grid"), name) for value in values]
        for value in lists[name]:
            options = replace(RunOptions(), **{name: value})
            augmenter(*((value,) if name == "augment" else (DEFAULT_METHOD, options.fixed_amount)))
            _ = options.settings
    return lists


def runs_of(lists: Mapping[str, list[Any]]) -> list[GridRun]:
    """Every combination once. Without synthetic rows, or with "auto", there is no amount to vary."""
    if (count := math.prod(map(len, lists.values()))) > MAX_RUNS:
        raise InputError(
            f"The grid spans {count:,} runs, above the limit of {MAX_RUNS:,}. Shorten its lists."
        )
    runs = {}
    for choice in product(*(_named(name, lists[name]) for name in OPTIONS)):
        shown, values = (dict(zip(OPTIONS, side, strict=True)) for side in zip(*choice, strict=True))
        if shown["augment"] in (NONE, AUTO):
            shown["amount"] = values["amount"] = None
        runs[tuple(shown.values())] = GridRun(RunOptions(**values), shown)
    return list(runs.values())


def _named(option: str, values: list[Any]) -> list[tuple[Any, Any]]:
    """Each distinct value with its name. Objects that print alike are numbered."""
    named: dict[Any, Any] = {}
    for value in values:
        name = _name(option, value)
        if name in named and named[name] != value:
            name = f"{name} #{len(named) + 1}"
        named[name] = value
    return list(named.items())


def _name(option: str, value: Any) -> Any:
    if option in ("detector", "augment"):
        choice, settings = name_and_settings(f"--{option}", value)
        if isinstance(choice, str):
            return f"{choice}({_pairs(settings)})" if settings else choice
        text = " ".join(repr(choice).split())
        return text if hasattr(choice, "get_params") and " at 0x" not in text else type(choice).__name__
    if option == "amount" and value is not None:
        return value if isinstance(value, str) else f"{value:g}"
    if isinstance(value, Mapping | tuple):
        return (_pairs(value) if isinstance(value, Mapping) else ", ".join(value)) or None
    return value


def _pairs(table: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in table.items())
