"""Finding, checking and writing threat models."""

from dataclasses import replace
from difflib import get_close_matches
from math import inf
from pathlib import Path

import tomli_w

from nidsmith.errors import InputError
from nidsmith.files import PathLike, write_bytes
from nidsmith.records import parse, read_settings
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.formula import names_in
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, Amount, ThreatModel, amount_formula

ASSUMED = "assumed"
_ASSUMED_AMOUNT = "20%"
_FOLDER = Path(__file__).parent / "threats"
# Meters whose features share their names share a file. Any other has a file of its own name.
_SHARED = dict.fromkeys(("cic2017", "cic-corrected", "cic-java", "cic-python"), "cic")
_GUIDE = """\
# What an attacker may change. Edit this file, and pass it with --threat-model.
# Each [[allow]] block may have:
#   classes = [...]  the classes that it is for. Without it, all. A class named nowhere gets every block.
#   free = [...]     features that the attacker sets at will, such as its TTL or initial window.
#   grow, shrink     the most that may be added or taken away: a number, inf, "50%" or a formula.
# Features that are not named stay as they are, unless they are derived from one that moves.

"""


def builtin_threat_models() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_threat_model(choice: ThreatModel | PathLike | None, schema: Schema) -> ThreatModel:
    """A file, a built-in name, or by default the meter's own, checked against the schema's features.

    An unknown meter gets a stated assumption, named `ASSUMED`.
    """
    own = _SHARED.get(schema.meter, schema.meter)
    if choice is None and own not in builtin_threat_models():
        return _assume(schema)
    if isinstance(choice, ThreatModel):
        threat_model, source = choice, f"the threat model {choice.name!r}"
    else:
        threat_model, source = _read(_FOLDER / f"{own}.toml" if choice is None else choice)
    # A table may lack some of its meter's features, and a built-in model names them all.
    meters = [meter for meter, name in _SHARED.items() if name == own] or [own]
    kin = [builtin_schema(meter).names for meter in meters] if own in builtin_threat_models() else []
    named = set().union(*(entry.names() for entry in threat_model.allow))
    if unknown := sorted(named.difference(schema.names, *kin)):
        near = get_close_matches(unknown[0].lower(), schema.names, 3, 0.4) or schema.names[:3]
        raise InputError(
            f"{source} names {unknown[0]!r}, which is no feature of this {schema.meter!r} table. Use the "
            f"names that 'nidsmith inspect' lists, such as {', '.join(near)}."
        )
    allow = tuple(_within(entry, schema, source) for entry in threat_model.allow)
    if not any(entry.names() for entry in allow):
        raise InputError(
            f"{source} lets no feature of this table change. Add free, grow or shrink to [[allow]]."
        )
    return replace(threat_model, allow=allow)


def _read(choice: PathLike) -> tuple[ThreatModel, str]:
    path = _FOLDER / f"{choice}.toml" if choice in builtin_threat_models() else Path(choice)
    if not path.exists():
        raise InputError(
            f"There is no threat model {choice}. Name a file, or one of {', '.join(builtin_threat_models())}."
        )
    source = f"the threat model {path.stem!r}" if path.parent == _FOLDER else str(choice)
    return parse(ThreatModel, {"name": path.stem, **read_settings(path)}, source), source


def _within(entry: Allowance, schema: Schema, source: str) -> Allowance:
    def present(amounts: dict[str, Amount]) -> dict[str, Amount]:
        # A limit that the table cannot give is no limit.
        return {
            name: amount if names_in(amount_formula(name, amount)) <= schema.index.keys() else inf
            for name, amount in amounts.items()
            if name in schema.index
        }

    free = tuple(name for name in entry.free if name in schema.index)
    kept = Allowance(entry.classes, free, present(entry.grow), present(entry.shrink))
    for name in (*kept.grow, *kept.shrink):
        if schema[name].kind == "category":
            raise InputError(
                f"{source}: {name!r} is a category, which cannot grow or shrink. List it as free."
            )
    return kept


def _assume(schema: Schema) -> ThreatModel:
    measured = [
        f.name for f in schema.features if f.kind in ("real", "count") and f.name not in schema.derived
    ]
    amounts: dict[str, Amount] = dict.fromkeys(measured, _ASSUMED_AMOUNT)
    description = (
        f"Nothing is known of this table's meter, so it is assumed that each count or measurement may move "
        f"by {_ASSUMED_AMOUNT} either way, and that categories, codes and flags stay."
    )
    return ThreatModel(ASSUMED, description, (Allowance(grow=amounts, shrink=amounts),))


def write_threat_model(threat_model: ThreatModel, path: PathLike) -> None:
    """Write a file to edit. It holds no name, so that an edited copy never passes for a built-in model."""
    blocks = [{key: value for key, value in vars(entry).items() if value} for entry in threat_model.allow]
    write_bytes(path, (_GUIDE + tomli_w.dumps({"allow": blocks})).encode())
