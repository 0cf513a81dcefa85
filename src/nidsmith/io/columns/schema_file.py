"""The file behind --schema: each column's role and each feature's kind, for the user to edit."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nidsmith.errors import InputError
from nidsmith.files import PathLike, write_bytes
from nidsmith.io.columns.catalog import any_table, formats_of, known_formats
from nidsmith.records import Record, parse, read_settings, to_json
from nidsmith.schema.feature import Feature, Kind
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import UNKNOWN_METER, Schema
from nidsmith.table.layout import Column, Layout, Role

# The format of a layout whose roles the user gave.
DECLARED = "declared"
_GUIDE = """\
# Edit this file and give it to --schema. Columns that it does not list are not features.
# role: feature (the default), label, verdict, time, identifier, copy or ignored
# kind: real (the default), count, binary, code (a number that names something) or category
# name renames a feature; scale multiplies its values to give the unit; low and high bound it
# List only relations that hold by construction: an audit takes it that no attacker can break them.
"""


@dataclass(frozen=True)
class _Entry(Record):
    role: Role = "feature"
    name: str = ""
    kind: Kind = "real"
    unit: str = ""
    low: float | None = None
    high: float | None = None
    scale: float = 1.0
    verdicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class _SchemaFile(Record):
    columns: dict[str, _Entry]
    meter: str = UNKNOWN_METER
    benign: str | int | None = None
    classes: dict[str, str] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()


def load_schema(path: PathLike) -> tuple[Schema, Layout]:
    """The layout's benign class is empty if the file names none."""
    file = parse(_SchemaFile, read_settings(path), path)
    columns, features = [], []
    try:
        if file.meter != UNKNOWN_METER and not formats_of(file.meter):
            meters = sorted({known.meter for known in (*known_formats(), any_table())})
            raise InputError(f"the meter {file.meter!r} is none of {', '.join(meters)}")
        for heading, entry in file.columns.items():
            name = entry.name or (heading if entry.role == "feature" else "")
            if not 0 < abs(entry.scale) < float("inf"):
                raise InputError(f"the scale of {heading!r} is {entry.scale}; it must be finite and not 0")
            columns.append(Column(heading, entry.role, name, entry.scale, verdicts=entry.verdicts))
            if entry.role == "feature":
                features.append(Feature(name, entry.kind, entry.unit, entry.low, entry.high))
        if not features or sum(column.role == "label" for column in columns) > 1:
            raise InputError("list at least one feature and at most one label under [columns]")
        # A column that the user has ruled out takes its relations with it.
        ruled_out = {column.name or column.heading for column in columns} - {f.name for f in features}
        schema = Schema(file.meter, tuple(features))
        known = set(schema.names) | (
            set() if file.meter == UNKNOWN_METER else set(formats_of(file.meter)[0].feature_names)
        )
        usable = [
            replace(r, declared=True)
            for r in file.relations
            if not {r.feature, *r.inputs} & ((ruled_out | known) - set(schema.names))
        ]
        schema = Schema(file.meter, tuple(features), tuple(usable))
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    return schema, Layout(
        DECLARED, tuple(columns), "" if file.benign is None else str(file.benign), file.classes
    )


def save_schema(path: PathLike, schema: Schema, layout: Layout) -> None:
    """As JSON if the name ends in .json, otherwise as TOML with a line for each column."""
    import tomli_w

    columns = {column.heading: _entry(column, schema) for column in layout.columns}
    top = {"meter": schema.meter, "benign": layout.benign}
    relations = [
        {"feature": r.feature, "op": r.op, "formula": r.formula} for r in schema.relations if r.declared
    ]
    if Path(path).suffix.lower() == ".json":
        text = to_json({**top, "relations": relations, "classes": layout.classes, "columns": columns})
    else:

        def inline(entry: dict[str, Any]) -> str:
            return (
                "{ "
                + ", ".join(" ".join(tomli_w.dumps({k: v}).strip().splitlines()) for k, v in entry.items())
                + " }"
            )

        lines = [
            tomli_w.dumps({heading: 0}).removesuffix("0\n") + inline(entry)
            for heading, entry in columns.items()
        ]
        rules = "".join(f"    {inline(relation)},\n" for relation in relations)
        text = f'{_GUIDE}{tomli_w.dumps(top)}relations = [\n{rules}]\n\n# label = "class"\n[classes]\n'
        text += tomli_w.dumps(layout.classes) + "\n[columns]\n" + "\n".join(lines)
    write_bytes(path, f"{text}\n".encode())


def _entry(column: Column, schema: Schema) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "role": column.role,
        "name": "" if column.name == column.heading else column.name,
    }
    if column.role == "feature":
        feature = schema[column.name]
        entry |= {"kind": feature.kind, "unit": feature.unit, "low": feature.low, "high": feature.high}
    entry |= {"scale": None if column.scale == 1 else column.scale, "verdicts": list(column.verdicts)}
    return {name: value for name, value in entry.items() if value not in (None, "", [])}
