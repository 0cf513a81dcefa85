"""Output that is written as it comes, exactly once, and never at the cost of an earlier file.

Rows go into the bookmark first, in the same commit as the input's position, and into the file afterwards.
After a crash the missing part is added. Nothing is ever taken back, so a reader of the file sees no repeats.
"""

import io
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.following.bookmark import Bookmark
from nidsmith.io.write import write_csv_rows, write_table

Encoder = Callable[[pl.DataFrame], bytes]
_UNWRITTEN, _WAITING = "unwritten lines", "waiting rows"
_PARQUET_SECONDS = 60.0
_PARQUET_PATIENCE = 100


@contextmanager
def claimed(path: PathLike | None, live: bool) -> Iterator[None]:
    """Keeps other runs from the output of a live one. The lock is a file of its own, to outlast rotation."""
    target = Path(path or ".").resolve()
    lock = target.parent / f".{target.name}.lock"
    if path is None or not (live or lock.exists()):
        yield
        return
    import fcntl

    if target.exists() and not target.is_file():
        raise InputError(
            f"Cannot write {path}: it is not a regular file. Name a file, or - for standard output."
        )
    with _reported(path):
        lock.parent.mkdir(parents=True, exist_ok=True)
        file = lock.open("ab")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not _is_at(file, lock):
                raise BlockingIOError
        except BlockingIOError:
            raise InputError(
                f"Another nidsmith is writing {path}. Stop it, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


@contextmanager
def live_output(
    path: PathLike | None,
    bookmark: Bookmark,
    append: bool,
    note: Callable[[str], None],
    encode: Encoder | None,
) -> Iterator[LiveLines | LiveParquet | None]:
    """An earlier file is continued if `append` is true and the rows fit it. Otherwise it is renamed."""
    if path is None:
        yield None
    elif (suffix := Path(path).suffix.lower()) == ".parquet":
        yield LiveParquet(Path(path), bookmark, append, note)
    else:
        encode = None if suffix == ".csv" else encode or (lambda rows: rows.write_ndjson().encode())
        with closing(LiveLines(Path(path), bookmark, append, note, encode)) as lines:
            yield lines


class LiveLines:
    """CSV, or the JSON Lines that `encode` makes. Call `stage`, commit the bookmark, then `publish`."""

    def __init__(
        self,
        path: Path,
        bookmark: Bookmark,
        append: bool,
        note: Callable[[str], None],
        encode: Encoder | None,
    ) -> None:
        self._path, self._bookmark, self._append, self._note, self._encode = (
            path,
            bookmark,
            append,
            note,
            encode,
        )
        self._file: BinaryIO | None = None
        self._columns, self._header, self._staged = pl.DataFrame(), b"", b""
        with _reported(path):
            self._recover()

    def stage(self, rows: pl.DataFrame) -> None:
        if not self._encode and not self._header:
            self._columns, self._header = rows.clear(), _csv(rows.clear(), header=True)
        if self._file and not rows.height:
            return
        with _reported(self._path):
            file = self._opened(self._header)
        if rows.height:
            self._staged = self._encode(rows) if self._encode else _csv(self._fitted(rows), header=False)
            header = self._header.decode()
            self._bookmark.set({"output": {"offset": os.fstat(file.fileno()).st_size, "header": header}})
            self._bookmark.append(_UNWRITTEN, self._staged)

    def publish(self) -> None:
        if not self._staged:
            self.reopen()
        elif self._file:
            with _reported(self._path):
                self._file.write(self._staged)
                self._file.flush()
            self._staged = b""
            self._bookmark.clear(_UNWRITTEN)
            self._bookmark.commit()

    def reopen(self) -> None:
        """Lets go of a rotated file now, and not at the next alert."""
        if self._file:
            with _reported(self._path):
                self._opened(self._header)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # a failed write has been reported, and stays in the bookmark
                self._file.close()

    def _fitted(self, rows: pl.DataFrame) -> pl.DataFrame:
        names = self._columns.columns
        return (
            rows if rows.columns == names else pl.concat([self._columns, rows], how="diagonal_relaxed")[names]
        )

    def _opened(self, header: bytes) -> BinaryIO:
        if self._file is None or not _is_at(self._file, self._path):
            self.close()
            is_filled = self._path.exists() and self._path.stat().st_size
            if is_filled and not (self._append and _continues(self._path, header or b"{")):
                _set_aside(self._path, self._note)
            self._file, self._append = self._path.open("ab"), True
        if not os.fstat(self._file.fileno()).st_size:
            self._file.write(header)
            self._file.flush()
        return self._file

    def _recover(self) -> None:
        """The last commit's rows may be in the file, in part or whole, and it may have been rotated."""
        if not (rows := b"".join(self._bookmark.pieces(_UNWRITTEN))):
            return
        staged = self._bookmark.get("output")
        for path in self._path.parent.iterdir():
            if path.name.startswith(self._path.stem) and path.is_file():
                with path.open("rb") as file:
                    file.seek(staged["offset"])
                    written = file.read(len(rows))
                if written and rows.startswith(written):
                    with path.open("ab") as file:
                        file.write(rows[len(written) :])
                    break
        else:
            with self._opened(staged["header"].encode()) as file:
                file.write(rows)
            self._file = None
        self._bookmark.clear(_UNWRITTEN)
        self._bookmark.commit()


class LiveParquet:
    """Parquet cannot grow. Rows wait in the bookmark, and now and then the file is written anew with them."""

    def __init__(self, path: Path, bookmark: Bookmark, append: bool, note: Callable[[str], None]) -> None:
        self._path, self._bookmark, self._append, self._note = path, bookmark, append, note
        self._due, self._has_columns = 0.0, False
        if bookmark.get("parquet rows") is not None and bookmark.get("parquet rows") == self._rows_in_file():
            self._written()
        self.reopen()

    def stage(self, rows: pl.DataFrame) -> None:
        if rows.height or not self._has_columns:
            self._bookmark.append(_WAITING, rows.write_ipc_stream(None).getvalue())
        self._has_columns = True

    def publish(self) -> None:
        if time.monotonic() >= self._due:
            self.reopen()

    def reopen(self) -> None:
        start = time.monotonic()
        if (first := next(self._waiting(), None)) is not None:
            if self._path.exists() and not (self._append and self._fits(first)):
                _set_aside(self._path, self._note)
            self._append, rows = True, self._rows_in_file()
            self._bookmark.set({"parquet rows": (rows or 0) + sum(map(len, self._waiting()))})
            self._bookmark.commit()
            earlier: Iterable[pl.DataFrame] = (
                pl.scan_parquet(self._path, glob=False).collect_batches() if rows else []
            )
            write_table(self._path, chain(earlier, _joined(self._waiting())))
            self._written()
        self._due = time.monotonic() + max(_PARQUET_SECONDS, _PARQUET_PATIENCE * (time.monotonic() - start))

    def _waiting(self) -> Iterator[pl.DataFrame]:
        return map(pl.read_ipc_stream, self._bookmark.pieces(_WAITING))

    def _written(self) -> None:
        self._bookmark.clear(_WAITING)
        self._bookmark.set({"parquet rows": None})
        self._bookmark.commit()

    def _rows_in_file(self) -> int | None:
        try:
            return int(pl.scan_parquet(self._path, glob=False).select(pl.len()).collect().item())
        except OSError, pl.exceptions.PolarsError:
            return None

    def _fits(self, rows: pl.DataFrame) -> bool:
        """Alerts may gain a column, but are not mixed with incidents or another program's rows."""
        is_readable = self._rows_in_file() is not None
        return (
            is_readable
            and list(pl.scan_parquet(self._path, glob=False).collect_schema())[:4] == rows.columns[:4]
        )


def _joined(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Live batches are tiny, and each frame costs the writer a scratch file."""
    held, rows = [], 0
    for frame in frames:
        held.append(frame)
        rows += frame.height
        if rows > 100_000:
            yield pl.concat(held, how="diagonal_relaxed", rechunk=True)
            held, rows = [], 0
    if held:
        yield pl.concat(held, how="diagonal_relaxed", rechunk=True)


@contextmanager
def _reported(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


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


def _set_aside(path: Path, note: Callable[[str], None]) -> None:
    names = (path.with_name(f"{path.name}.{number}") for number in count(1))
    note(f"The earlier {path} was kept as {path.rename(next(name for name in names if not name.exists()))}.")
