"""What a follower must know after a restart, in one SQLite file that changes wholly or not at all."""

import io
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nidsmith.errors import InputError
from nidsmith.files import PathLike

_VERSION = 1
# The exclusive lock keeps a second run out. Without a sync at each commit, only a power cut can lose one.
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS pieces (number INTEGER PRIMARY KEY, part TEXT, content BLOB);
CREATE INDEX IF NOT EXISTS by_part ON pieces (part);
COMMIT;
"""


def bookmark_beside(out: PathLike) -> Path:
    """Hidden, so that patterns which rotate or ship the output pass it by."""
    return Path(out).with_name(f".{Path(out).name}.bookmark")


class Bookmark:
    """Small facts as JSON, and parts that are lists of bytes. Changes count from the next `commit`.

    Without a path it is a scratch file that lasts for one run.
    """

    def __init__(self, path: PathLike | None) -> None:
        self.path = path
        with self._reported():
            if path is not None:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                if not Path(path).exists():
                    Path(path).touch(0o600)
                _require_our_kind(Path(path))
            self._database = sqlite3.connect("" if path is None else Path(path).absolute(), timeout=0)
            try:
                self._database.executescript(_SET_UP)
                saved = self._database.execute("SELECT name, value FROM facts").fetchall()
                sizes = self._database.execute("SELECT part, sum(length(content)) FROM pieces GROUP BY part")
            except sqlite3.Error:
                self._database.close()
                raise
        self.sizes: dict[str, int] = dict(sizes.fetchall())
        self._facts = {name: json.loads(value) for name, value in saved}
        if self.get("version", _VERSION) != _VERSION:
            self.close()
            raise InputError(f"{path} was written by a newer nidsmith. Upgrade, or delete it to start over.")
        self.set({"version": _VERSION})

    def close(self) -> None:
        self._database.close()

    def get(self, name: str, default: Any = None) -> Any:
        return self._facts.get(name, default)

    def set(self, facts: Mapping[str, Any]) -> None:
        for name, value in facts.items():
            if self._facts.get(name) != value:
                self._execute("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))
                self._facts[name] = value

    def pieces(self, part: str) -> Iterator[bytes]:
        with self._reported():
            for (content,) in self._execute(
                "SELECT content FROM pieces WHERE part = ? ORDER BY number", part
            ):
                yield content

    def append(self, part: str, content: bytes) -> None:
        self._execute("INSERT INTO pieces (part, content) VALUES (?, ?)", part, content)
        self.sizes[part] = self.sizes.get(part, 0) + len(content)

    def clear(self, part: str) -> None:
        if self.sizes.pop(part, None) is not None:
            self._execute("DELETE FROM pieces WHERE part = ?", part)

    def set_arrays(self, part: str, arrays: Mapping[str, np.ndarray]) -> None:
        """numpy writes a large array in slices, so none is copied whole."""
        self.clear(part)
        np.savez(_Appender(self, part), allow_pickle=False, **arrays)

    def arrays(self, part: str) -> dict[str, np.ndarray]:
        content = io.BytesIO()
        content.writelines(self.pieces(part))
        content.seek(0)
        with np.load(content) as archive:
            return dict(archive)

    def commit(self) -> None:
        with self._reported():
            self._database.commit()

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        with self._reported():
            return self._database.execute(statement, values)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another nidsmith is using the bookmark {self.path}. Stop it, or choose another."
                ) from error
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot keep the bookmark {self.path}: {cause}. If it is damaged, delete it to start over."
            ) from error


def _require_our_kind(path: Path) -> None:
    if not path.is_file() or not os.access(path, os.W_OK):
        raise InputError(f"Cannot keep a bookmark in {path}: it is not a writable file. Choose another.")


class _Appender(io.RawIOBase):
    def __init__(self, bookmark: Bookmark, part: str) -> None:
        self._bookmark, self._part = bookmark, part

    def write(self, content: Any) -> int:
        self._bookmark.append(self._part, content := bytes(content))
        return len(content)
