"""Dataclasses to and from JSON and TOML, checked on the way in."""

import dataclasses
import json
import math
import os
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from nidsmith.errors import InputError
from nidsmith.files import PathLike

MAX_SETTINGS_BYTES = 16 << 20
# Field metadata for bulky members of a result, such as rows or a model, which JSON leaves out.
NOT_IN_JSON = {"json": False}


class Record:
    """Base of dataclasses that are read from files: a misspelt key is an error, not a silent default."""

    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}


def read_settings(path: PathLike) -> dict[str, Any]:
    """The content of a .json file, or of a TOML file under any other name."""
    file = Path(path)
    try:
        if file.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_SETTINGS_BYTES >> 20} MiB")
        text = file.read_text(encoding="utf-8-sig")
        content = json.loads(text) if file.suffix.lower() == ".json" else tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as settings in UTF-8 JSON or TOML: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a table of keys and values.")
    return content


def parse[T](kind: type[T], content: object, source: object) -> T:
    """Build `kind` from plain data; `source` names the file in errors."""
    from pydantic import ValidationError

    try:
        built: T = _adapter(kind).validate_python(content)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        rule = "unknown key" if first["type"] == "unexpected_keyword_argument" else first["msg"]
        found = "" if isinstance(first["input"], dict) else f" (found {first['input']!r:.60})"
        raise InputError(f"{source}: {place}: {rule.removeprefix('Value error, ')}{found}") from None
    return built


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def to_plain(value: Any) -> Any:
    """Nested dicts, lists and scalars that strict JSON can hold. NaN and infinity become None."""
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {field.name: to_plain(getattr(value, field.name)) for field in fields}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return to_plain(value.tolist())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    return json.dumps(to_plain(value), indent=2)
