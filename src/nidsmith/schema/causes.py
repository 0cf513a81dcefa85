"""Which features of a meter follow which property of a network, as shifts/METER.toml describes it.

A shift changes the quantities of a conversation: `port`, `seconds`, its longest `wait`, and for each side
its packets, payload bytes and longest payload. The file says how the meter's features follow them.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nidsmith.records import read_settings
from nidsmith.schema.formula import Tree, names_in, parse_formula
from nidsmith.schema.schema import Schema

_FOLDER = Path(__file__).parent / "shifts"
_REASONS = {
    "client_stack": "set by the client's TCP stack",
    "server_stack": "set by the server's TCP stack",
    "path": "set by the path between the hosts",
}
_FINE_DETAIL = "detail of timing, segments or flags, which changes with the network"


@dataclass(frozen=True)
class Causes:
    """A meter's file, cut down to the features that one table has.

    `portable` features say what a tool does wherever it runs, once they are shifted. `reads` gives the
    quantities that the connection view lacks. Each feature in `scales` is multiplied as its quantity is.
    `sets` has formulas over the old features, `new_QUANTITY` and `more_QUANTITY` (new less old), and wins
    over `scales`. Each group in `set_aside` describes hosts or their path, not what they do.
    """

    portable: tuple[str, ...]
    reads: dict[str, Tree]
    scales: dict[str, str]
    sets: dict[str, Tree]
    set_aside: dict[str, tuple[str, ...]]


def causes_of(schema: Schema) -> Causes | None:
    """None for a meter without a file, such as NSL-KDD's or an unknown one."""
    described = _described(schema.meter)
    if not described:
        return None

    def present(names: list[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in schema.index)

    def formulas(table: str) -> dict[str, Tree]:
        trees = {name: parse_formula(text) for name, text in described.get(table, {}).items()}
        return {
            name: tree
            for name, tree in trees.items()
            if all(used in schema.index or used.startswith(("new_", "more_")) for used in names_in(tree))
        }

    return Causes(
        present(described["portable"]),
        formulas("reads"),
        {name: quantity for quantity, names in described["scales"].items() for name in present(names)},
        {name: tree for name, tree in formulas("sets").items() if name in schema.index},
        {group: present(names) for group, names in described.get("set_aside", {}).items()},
    )


def set_aside(schema: Schema) -> dict[str, str]:
    """The features that describe only the network where they were measured, each with the reason."""
    causes = causes_of(schema)
    groups = causes.set_aside if causes else {}
    return {name: _REASONS[group] for group, names in groups.items() for name in names}


def not_portable(schema: Schema) -> dict[str, str]:
    """Every feature of the meter that the travelling head leaves unread, each with the reason."""
    causes, reasons = causes_of(schema), set_aside(schema)
    unread = [name for name in schema.names if causes and name not in causes.portable]
    return {name: reasons.get(name, _FINE_DETAIL) for name in unread}


@cache
def _described(meter: str) -> dict[str, Any]:
    """A meter may extend another, whose tables it then adds to."""
    path = next((path for path in _FOLDER.iterdir() if path.stem == meter), None)
    own = read_settings(path) if path else {}
    inherited = _described(own["extends"]) if "extends" in own else {}
    tables = {key: inherited.get(key, {}) | value for key, value in own.items() if isinstance(value, dict)}
    return inherited | own | tables
