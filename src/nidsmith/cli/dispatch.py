"""From a module's declaration of options to a command that calls the library."""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import nidsmith
from nidsmith.cli.console import show
from nidsmith.cli.options import READING, Config, Json
from nidsmith.files import refuse_overwrite

_OUTPUT_OPTIONS = ("out", "save", "save_rows", "save_schema")


def command_named(name: str) -> Callable[..., None]:
    """The options of `cli.NAME.command` go to `nidsmith.NAME`, unless it takes `as_json` and has a body.

    All commands get --config and --json, and `**reading` stands for the options on how to read a table.
    """
    declared = import_module(f"nidsmith.cli.{name}").command
    own = dict(inspect.signature(declared).parameters)
    added = (READING if own.pop("reading", None) else {}) | {"config": Config, "as_json": Json}

    @wraps(declared)
    def command(**options: Any) -> None:
        # The library guards its own inputs against being overwritten, but never sees this one.
        for output in _OUTPUT_OPTIONS:
            refuse_overwrite(options.get(output), [options["config"]])
        if "as_json" in own:
            declared(**{key: value for key, value in options.items() if key != "config" or key in own})
        else:
            as_json, _ = options.pop("as_json"), options.pop("config")
            show(getattr(nidsmith, name)(**options), as_json)

    shared = (
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for key, kind in added.items()
        if key not in own
    )
    command.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
    return command
