"""What users choose as a detector or a generator: a name, a name with settings, or an object of theirs."""

import json
from collections.abc import Mapping
from typing import Any

from nidsmith.errors import InputError


def name_and_settings(option: str, choice: Any) -> tuple[Any, dict[str, Any]]:
    """From a table such as {"name": "forest", "max_depth": 8}, or its JSON. Other choices have none."""
    if isinstance(choice, str) and choice.lstrip().startswith("{"):
        try:
            choice = json.loads(choice)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{option} is {choice!r:.80}, which is neither a name nor JSON: {error}."
            ) from None
    if not isinstance(choice, Mapping):
        return choice, {}
    if not isinstance(choice.get("name"), str):
        raise InputError(f"{option} is {choice!r:.80}, but needs the key 'name' beside its settings.")
    return choice["name"], {key: value for key, value in choice.items() if key != "name"}


def seeded_copy(own: Any, seed: int) -> Any:
    """An unfitted copy, so that the user's object stays as it is. Its open `random_state`s get the seed."""
    from sklearn.base import clone

    copy = clone(own, safe=False)
    if hasattr(copy, "get_params"):
        unset = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        copy.set_params(**dict.fromkeys(unset, seed))
    return copy
