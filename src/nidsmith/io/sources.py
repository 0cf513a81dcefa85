"""From what the user names to single inputs: in files, folders, archives, datasets, streams and frames."""

import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO, Literal, cast

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.captures.unpacking import is_capture
from nidsmith.io.chunk import InputTable
from nidsmith.io.datasets import DATASETS, fetch
from nidsmith.io.frames import FrameTable, from_pandas
from nidsmith.io.streams import is_stream, name_of
from nidsmith.io.text.blocks import open_text
from nidsmith.io.text.unpack import UNPACKERS, check_packing, damage_reported, unpacked
from nidsmith.table.flows import Flows

_ZIP, _PARQUET = b"PK\3\4", b"PAR1"
# Starts of files that have no lines to follow.
NOT_TEXT = (*UNPACKERS, _ZIP, _PARQUET)
# Zeek's conn-summary, conn_long and open_conn tell again of flows that its conn log holds.
_TABLE_NAME = re.compile(
    r"(?!readme|licen[cs]e|(.*[._-])?(conn[_-](summary|long)|open_conn)[._-])"
    r"(?P<base>.*\.(csv|tsv|txt|data|arff|parquet|jsonl|ndjson|json|binetflow|labeled|zip)"
    r"|(.*[._-])?conn([._-].*)?\.log)(\.(?P<age>\d{1,4})|[.-](?P<date>\d[\d_:T-]+))?(\.(gz|zst|bz2|xz))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    """One input. Its `item` is a capture's path, a stream, Flows, a frame, or a function that opens a table.

    A stream may hold a capture or a table, and cannot be read a second time.
    """

    name: str
    item: Any
    kind: Literal["table", "capture", "stream", "flows"] = "table"
    # The room that the table takes in an archive.
    packed_size: int | None = None

    @property
    def is_empty(self) -> bool:
        """Whether this is a file without content, as a log is right after its rotation."""
        if self.kind != "table" or not callable(self.item):
            return False
        with damage_reported(self.name), self.item() as file:
            return not unpacked(file, self.name).peek(1)

    @contextmanager
    def open(self, encoding: str | None) -> Iterator[InputTable]:
        if not callable(self.item):
            yield FrameTable(self.name, self.item)
            return
        name = self.name
        with ExitStack() as stack:
            with damage_reported(name):
                stream = unpacked(stack.enter_context(self.item()), name, self.packed_size)
            magic = stream.peek(4)[:4]
            if magic == _ZIP:
                raise InputError(f"{name} is a zip inside a stream or another archive. Unpack it first.")
            if magic != _PARQUET:
                yield open_text(name, stream, encoding)
                return
            # Parquet keeps its index at the end, so a stream has to reach the disk first.
            with damage_reported(name):
                spool = stack.enter_context(NamedTemporaryFile(suffix=".parquet"))
                shutil.copyfileobj(stream, spool)
                spool.flush()
            yield FrameTable(name, pl.scan_parquet(spool.name))


def table_in(name: str, stream: BinaryIO) -> Source:
    return Source(name, lambda: nullcontext(stream), "stream")


def sources_of(item: Any, skipped: list[str]) -> list[Source]:
    """The inputs behind one item. Other files in folders and archives go to `skipped`.

    A folder gives its flow tables or, if it has none, its captures.
    """
    if isinstance(item, Source):
        return [item]
    if isinstance(item, Flows):
        return [Source(item.source, item, "flows")]
    if isinstance(item, pl.DataFrame | pl.LazyFrame) or hasattr(item, "iloc"):
        return [Source("the table", from_pandas(item) if hasattr(item, "iloc") else item)]
    if is_stream(item):
        return [Source(name_of(item), item, "stream")]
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
        chosen = _chosen(names, path, skipped, lambda name: is_capture(path / name))
        return [found for name in chosen for found in _in_file(path / name, skipped)]


def _chosen(
    names: list[str], holder: Path, skipped: list[str], is_packets: Callable[[str], bool]
) -> list[str]:
    shown = [name for name in names if not any(part.startswith((".", "__")) for part in PurePath(name).parts)]
    matches = {name: _TABLE_NAME.fullmatch(PurePath(name).name) for name in shown}
    # A rotated file is older than the one that took its name, and the older the higher its number.
    order = {
        name: (PurePath(name).parent / match["base"], -int(match["age"] or 0), match["date"] or "now")
        for name, match in matches.items()
        if match and not is_packets(name)
    }
    chosen = sorted(order, key=order.__getitem__) or list(filter(is_packets, shown))
    if not chosen and len(shown) != 1:
        raise InputError(
            f"{holder} holds no CSV, TSV, Parquet, JSON Lines, conn.log or capture file. Name the files."
        )
    skipped.extend(sorted(set(shown) - set(chosen or shown)))
    return chosen or shown


def _in_file(path: Path, skipped: list[str]) -> list[Source]:
    name = str(path)
    with path.open("rb") as file:
        magic = file.read(4)
    if is_capture(path):
        return [Source(name, path, "capture")]
    if magic == _PARQUET:
        return [Source(name, pl.scan_parquet(path, glob=False))]
    if magic != _ZIP:
        return [Source(name, partial(path.open, "rb"))]
    with zipfile.ZipFile(path) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if "xl/workbook.xml" in members or "content.xml" in members:
        raise InputError(f"{path} is a spreadsheet. Save its sheet as UTF-8 CSV.")
    check_packing(sum(member.file_size for member in members.values()), path.stat().st_size, name)
    return [
        Source(
            f"{path}/{member}", partial(_open_member, path, member), "table", members[member].compress_size
        )
        for member in _chosen(sorted(members), path, skipped, lambda name: False)
    ]


@contextmanager
def _open_member(path: Path, member: str) -> Iterator[BinaryIO]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield cast(BinaryIO, stream)
