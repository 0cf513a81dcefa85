"""Finding the captures among what the user names, and opening them."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from nidsmith.capture.magic import is_capture
from nidsmith.capture.profiles import PROFILES, Profile
from nidsmith.errors import InputError
from nidsmith.io.columns.catalog import formats_of
from nidsmith.phrases import listing
from nidsmith.schema.schema import Schema

STANDARD_INPUT = "standard input"


def is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and os.fspath(item) != "-"


def is_stream(item: Any) -> bool:
    """Standard input, an open file or a named pipe: it can be read once only."""
    if is_path(item):
        return Path(item).exists() and not Path(item).is_file() and not Path(item).is_dir()
    return isinstance(item, str | os.PathLike) or hasattr(item, "read")


def is_pipe(item: Any) -> bool:
    """A stream whose end may be far off, unlike that of a file that was opened or redirected."""
    if is_path(item) or not is_stream(item):
        return is_stream(item)
    return not getattr(item if hasattr(item, "read") else sys.stdin, "seekable", bool)()


def name_of(item: Any) -> str:
    return os.fspath(item) if is_path(item) else "the stream" if hasattr(item, "read") else STANDARD_INPUT


def captures_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if not path.name.startswith(".") and is_capture(path)]


@contextmanager
def opened(item: Any) -> Iterator[BinaryIO]:
    """Unbuffered, since Python cannot exit while a thread waits inside a buffered read of standard input."""
    if hasattr(item, "read"):
        yield item
    elif not is_path(item):
        source = sys.stdin.buffer
        yield getattr(source, "raw", source)
    else:
        try:
            file = io.FileIO(item)
        except OSError as error:
            raise InputError(f"Cannot read {item}: {error.strerror}.") from error
        with file:
            yield file


def profile_for(schema: Schema, capture: str) -> Profile:
    """The profile that measures as the model's own meter did. Refuses a model that packets cannot feed."""
    for profile in PROFILES.values():
        if profile.meter == schema.meter:
            return profile
    known = next((found for found in formats_of(schema.meter) if found.measures), None)
    if known is None:
        reason = f"comes from a table of unknown origin, with features such as {listing(schema.names, 4)}"
    else:
        reason = f"has the features of the meter {schema.meter} ({known.title}), which {known.measures}"
    remedy = f"{known.remedy}, or train" if known and known.remedy else "Train"
    raise InputError(
        f"{capture} is a capture, but the model {reason}. nidsmith cannot compute those from packets. "
        f"{remedy} a model on flows from 'nidsmith flows' or 'nidsmith label'."
    )
