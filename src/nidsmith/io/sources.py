"""From what the user names to open tables: files, folders, archives, datasets, streams and frames."""

import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO, cast

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.chunk import InputTable
from nidsmith.io.datasets import DATASETS, fetch
from nidsmith.io.frames import FrameTable, from_pandas
from nidsmith.io.text.blocks import open_text
from nidsmith.io.text.unpack import check_packing, damage_reported, unpacked

_TABLE_NAME = re.compile(
    r"(?!readme|licen[cs]e)(.*\.(csv|tsv|txt|data|arff|parquet|jsonl|ndjson|json|binetflow|labeled|zip)"
    r"|(.*[._-])?conn([._-].*)?\.log)(\.gz|\.zst)?",
    re.IGNORECASE,
)
Opener = Callable[[], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class Source:
    """One table. Only a stream cannot be opened a second time."""

    name: str
    open: Callable[[], AbstractContextManager[InputTable]]
    reopens: bool = True


def sources_of(item: Any, skipped: list[str]) -> list[Source]:
    """The tables behind one item. Files in folders and archives that are not tables go to `skipped`."""
    if isinstance(item, Source):
        return [item]
    if isinstance(item, pl.DataFrame | pl.LazyFrame) or hasattr(item, "iloc"):
        frame = item if isinstance(item, pl.DataFrame | pl.LazyFrame) else from_pandas(item)
        return [Source("the table", lambda: nullcontext(FrameTable("the table", frame)))]
    if hasattr(item, "read") or (isinstance(item, str | os.PathLike) and os.fspath(item) == "-"):
        stream = item if hasattr(item, "read") else sys.stdin.buffer
        return [
            Source("standard input", partial(_open, "standard input", lambda: nullcontext(stream)), False)
        ]
    if not isinstance(item, str | os.PathLike):
        raise InputError(f"Cannot read a {type(item).__name__}. Give a path, or a polars or pandas frame.")
    path = Path(item)
    if os.fspath(item) in DATASETS and not path.exists():
        path = fetch(os.fspath(item))
    with damage_reported(str(path)):
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Give a file, a folder or one of: {', '.join(DATASETS)}."
            )
        if not path.is_dir():
            return _in_file(path, skipped)
        names = [file.relative_to(path).as_posix() for file in sorted(path.rglob("*")) if file.is_file()]
        return [found for name in _tables(names, path, skipped) for found in _in_file(path / name, skipped)]


def _tables(names: list[str], container: Path, skipped: list[str]) -> list[str]:
    shown = [name for name in names if not any(part.startswith((".", "__")) for part in PurePath(name).parts)]
    tables = [name for name in shown if _TABLE_NAME.fullmatch(PurePath(name).name)]
    if not tables and len(shown) == 1:
        return shown
    if not tables:
        raise InputError(
            f"{container} holds no CSV, TSV, Parquet, JSON Lines or conn.log file. Name the files."
        )
    skipped.extend(sorted(set(shown) - set(tables)))
    return tables


def _in_file(path: Path, skipped: list[str]) -> list[Source]:
    name = str(path)
    if not path.is_file():  # a pipe
        return [Source(name, partial(_open, name, lambda: path.open("rb")), False)]
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return [Source(name, lambda: nullcontext(FrameTable(name, pl.scan_parquet(path, glob=False))))]
    if not magic.startswith(b"PK\3\4"):
        return [Source(name, partial(_open, name, lambda: path.open("rb")))]
    with zipfile.ZipFile(path) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if "xl/workbook.xml" in members or "content.xml" in members:
        raise InputError(f"{path} is a spreadsheet. Save its sheet as UTF-8 CSV.")
    check_packing(sum(member.file_size for member in members.values()), path.stat().st_size, name)
    return [
        Source(
            f"{path}/{member}",
            partial(
                _open, f"{path}/{member}", partial(_open_member, path, member), members[member].compress_size
            ),
        )
        for member in _tables(sorted(members), path, skipped)
    ]


@contextmanager
def _open_member(path: Path, member: str) -> Iterator[BinaryIO]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield cast(BinaryIO, stream)


@contextmanager
def _open(name: str, opener: Opener, packed_size: int | None = None) -> Iterator[InputTable]:
    with ExitStack() as stack:
        with damage_reported(name):
            packed = stack.enter_context(opener())
        stream = unpacked(packed, name, packed_size)
        magic = stream.peek(4)[:4]
        if magic == b"PK\3\4":
            raise InputError(f"{name} is a zip archive inside a stream or another archive. Unpack it first.")
        if magic != b"PAR1":
            yield open_text(name, stream)
            return
        # Parquet keeps its index at the end, so a stream has to reach the disk first.
        with damage_reported(name):
            spool = stack.enter_context(NamedTemporaryFile(suffix=".parquet"))
            shutil.copyfileobj(stream, spool)
            spool.flush()
        yield FrameTable(name, pl.scan_parquet(spool.name))
