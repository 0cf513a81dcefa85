"""--config: a file whose keys are a command's long options."""

import json
from pathlib import Path

from typer import Context

from nidsmith.errors import InputError
from nidsmith.records import read_settings

# These also take a table of a name and settings, which the command line takes as JSON.
_WITH_SETTINGS = ("detector", "augment", "method")


def apply_config(context: Context, path: Path) -> None:
    """Make the file's values the command's defaults."""
    options = {
        flag.removeprefix("--"): parameter
        for parameter in context.command.params
        for flag in parameter.opts
        if flag.startswith("--") and flag != "--config"
    }
    defaults: dict[str, object] = {}
    for key, value in read_settings(path).items():
        option = options.get(key.replace("_", "-"))
        if option is None:
            raise InputError(f"{path}: this command has no option {key!r}. It has {', '.join(options)}.")
        values = value if isinstance(value, list) and option.multiple else [value]
        if option.name in _WITH_SETTINGS and isinstance(value, dict):
            values = [json.dumps(value, default=str)]
        if not all(isinstance(item, str | int | float) for item in values):
            raise InputError(
                f"{path}: {key} is {value!r:.60}, but must be one number, text or true or false."
            )
        # As text, values get the same checks as on the command line.
        texts = [str(item) for item in values]
        defaults[str(option.name)] = texts if option.multiple else texts[0]
    context.default_map = defaults
