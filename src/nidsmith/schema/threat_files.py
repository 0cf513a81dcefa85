"""Finding, checking and writing threat models."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import tomli_w

from nidsmith.errors import InputError
from nidsmith.files import PathLike, write_bytes
from nidsmith.records import parse, read_settings
from nidsmith.schema.assumed_threat import assume_threat_model
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.formula import names_in, parse_formula
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import UNLIMITED, Allowance, Amount, ThreatModel, amount_formula

_FOLDER = Path(__file__).parent / "threats"
# Meters whose features share their names share a file. Any other has a file of its own name.
_SHARED = dict.fromkeys(("cic2017", "cic-corrected", "cic-java", "cic-python"), "cic")
_COMPUTED = ("connection", "context")
_GUIDE = """\
# What an attacker may change. Edit this file, and pass it with --threat-model.
# Each [[allow]] block may have:
#   classes = [...]  the classes that it is for. Without it, all. A class named nowhere gets every block.
#   roles = [...]    the roles that it is for: "client", "scanner" or "owner" (of both ends). Without it, all.
#   fits = "..."     the rows on which a class of unknown role gets it, as a formula. Without it, all.
#   free = [...]     features that the attacker sets at will, such as its TTL or initial window.
#   grow, shrink     the most that may be added or taken away: a number, inf, "50%" or a formula.
#   unset = [...]    features whose empty cells count as 0, and may be set.
# Where blocks overlap, the widest counts. A class's name suggests its role; a [roles] table overrules that.
# Features that are not named stay as they are, unless they are derived from one that moves.

"""


def builtin_threat_models() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_threat_model(choice: ThreatModel | PathLike | None, schema: Schema) -> ThreatModel:
    """A file, a built-in name, or by default the meter's own, checked against the schema's features.

    An unknown meter gets a stated assumption. Features that nidsmith computes from a flow and its neighbours
    are free unless the threat model names them.
    """
    computed = {name for meter in _COMPUTED if meter != schema.meter for name in builtin_schema(meter).names}
    if choice is None and _SHARED.get(schema.meter, schema.meter) not in builtin_threat_models():
        threat_model = assume_threat_model(schema.select(set(schema.names) - computed))
    else:
        threat_model = _checked(choice, schema, computed)
    unnamed = computed.difference(*(entry.moves for entry in threat_model.allow))
    free = tuple(name for name in schema.names if name in unnamed)
    return replace(threat_model, allow=(*threat_model.allow, Allowance(free=free))) if free else threat_model


def _checked(choice: ThreatModel | PathLike | None, schema: Schema, computed: set[str]) -> ThreatModel:
    own = _SHARED.get(schema.meter, schema.meter)
    if isinstance(choice, ThreatModel):
        threat_model, source = choice, f"the threat model {choice.name!r}"
    else:
        threat_model, source = _read(_FOLDER / f"{own}.toml" if choice is None else choice)
    # A table may lack some of its meter's features, and a built-in model names them all.
    meters = [meter for meter, name in _SHARED.items() if name == own] or [own]
    kin = [builtin_schema(meter).names for meter in meters] if own in builtin_threat_models() else []
    named = set().union(*(entry.names() for entry in threat_model.allow), *threat_model.one_hot)
    if unknown := sorted(named.difference(schema.names, computed, *kin)):
        near = get_close_matches(unknown[0].lower(), schema.names, 3, 0.4) or schema.names[:3]
        raise InputError(
            f"{source} names {unknown[0]!r}, which is no feature of this {schema.meter!r} table. Use the "
            f"names that 'nidsmith inspect' lists, such as {', '.join(near)}."
        )
    known = {*builtin_threat_models(), *_SHARED, schema.meter}
    if strange := sorted({meter for entry in threat_model.allow for meter in entry.meters} - known):
        raise InputError(
            f"{source} names the meter {strange[0]!r}, which is unknown. This table's is {schema.meter!r}."
        )
    blocks = [entry for entry in threat_model.allow if schema.meter in (entry.meters or [schema.meter])]
    allow = tuple(_within(entry, schema, source) for entry in blocks)
    if not any(entry.moves for entry in allow):
        raise InputError(
            f"{source} lets no feature of this table change. Add free, grow or shrink to [[allow]]."
        )
    grouped = [name for group in threat_model.one_hot for name in group]
    for name in grouped:
        if name not in schema.index or schema[name].kind != "binary" or grouped.count(name) > 1:
            raise InputError(
                f"{source}: {name!r} in one_hot must be a feature of 0s and 1s, in one group only."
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
    def present(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in schema.index)

    def limits(amounts: dict[str, Amount]) -> dict[str, Amount]:
        def is_limit(name: str) -> bool:
            # A limit that the table cannot give is no limit.
            formula = amount_formula(name, amounts[name])
            return formula != float(UNLIMITED) and names_in(formula) <= schema.index.keys()

        return {name: amounts[name] if is_limit(name) else UNLIMITED for name in present(amounts)}

    fits = entry.fits if names_in(parse_formula(entry.fits or "1")) <= schema.index.keys() else ""
    grow, shrink = limits(entry.grow), limits(entry.shrink)
    kept = Allowance(
        entry.classes, present(entry.free), grow, shrink, present(entry.unset), entry.roles, fits
    )
    for name in (*kept.grow, *kept.shrink, *kept.unset):
        if schema[name].kind == "category":
            raise InputError(
                f"{source}: {name!r} is a category, which cannot grow or shrink. List it as free."
            )
    return kept


def write_threat_model(threat_model: ThreatModel, path: PathLike) -> None:
    """Write a file to edit. It holds no name, so that an edited copy never passes for a built-in model."""
    blocks = [{key: value for key, value in vars(entry).items() if value} for entry in threat_model.allow]
    content = {"one_hot": threat_model.one_hot, "roles": threat_model.roles, "allow": blocks}
    write_bytes(
        path, (_GUIDE + tomli_w.dumps({key: value for key, value in content.items() if value})).encode()
    )
