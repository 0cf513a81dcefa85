"""Writing rows the moment they exist, for readers that follow the file, without losing an earlier one."""

import io
import os
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.write import write_csv_rows


def write_live(
    path: PathLike, frames: Iterator[pl.DataFrame], append: bool, note: Callable[[str], None]
) -> None:
    """Write CSV or JSON Lines in place. Nothing is touched before the first frame.

    An earlier file is continued if `append` is true and the rows fit it. Otherwise it is renamed.
    """
    first = next(frames, None)
    if first is None:
        return
    target, is_csv = Path(path), Path(path).suffix.lower() == ".csv"
    if target.exists() and not target.is_file():
        raise InputError(
            f"Cannot write {path}: it is not a regular file. Name a file, or - for standard output."
        )
    header = _csv(first.clear(), header=True) if is_csv else b""
    if target.exists() and target.stat().st_size and not (append and _continues(target, header or b"{")):
        note(f"The earlier {path} was kept as {_set_aside(target)}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("ab") as file:
        file.write(b"" if file.tell() else header)
        for frame in chain([first], frames):
            if is_csv and frame.columns != first.columns:
                frame = pl.concat([first.clear(), frame], how="diagonal_relaxed")[first.columns]
            if frame.height:
                file.write(_csv(frame, header=False) if is_csv else frame.write_ndjson().encode())
            file.flush()


def _csv(frame: pl.DataFrame, header: bool) -> bytes:
    text = io.BytesIO()
    write_csv_rows(text, frame, header)
    return text.getvalue()


def _continues(path: Path, start: bytes) -> bool:
    """Whether the file starts as ours would, and ends with a whole line."""
    with path.open("rb") as file:
        starts_alike = file.read(len(start)) == start
        file.seek(-1, os.SEEK_END)
        return starts_alike and file.read(1) == b"\n"


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))
