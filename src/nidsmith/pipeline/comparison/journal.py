"""Finished runs on disk, each under a digest of all that decides its figures."""

import hashlib
import io
import json
import os
import pickle
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from nidsmith.files import PathLike, write_bytes
from nidsmith.model.provenance import library_versions
from nidsmith.pipeline.comparison.options import GridRun
from nidsmith.pipeline.comparison.study import Study
from nidsmith.table.flows import Flows
from nidsmith.table.keys import fingerprint


class Journal:
    def __init__(self, folder: PathLike, study: Study) -> None:
        self._folder = Path(folder, "runs")
        self._rows = [
            _digest_of(flows) for flows in (study.flows, study.test, study.own) if flows is not None
        ]

    def get(self, run: GridRun) -> dict[str, Any] | None:
        try:
            figures = json.loads(self._path(run).read_bytes())
        except OSError, ValueError, RecursionError:
            return None
        is_whole = isinstance(figures, dict) and "detection_rate" in figures
        return (
            figures if is_whole and all(isinstance(v, int | float | None) for v in figures.values()) else None
        )

    def put(self, run: GridRun, figures: dict[str, Any]) -> None:
        write_bytes(self._path(run), json.dumps(figures).encode())

    def _path(self, run: GridRun) -> Path:
        state = io.BytesIO()
        try:
            _CodeAware(state).dump((self._rows, library_versions(), vars(run.options)))
        except pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError:
            state.write(os.urandom(16))  # An object whose state cannot be read is always run again.
        return self._folder / f"{hashlib.sha256(state.getvalue()).hexdigest()[:32]}.json"


class _CodeAware(pickle.Pickler):
    """Spells out an object's state to be hashed, and never stored. Editing its class's file changes it."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # Equal values give equal bytes, whether or not they are the same object.

    def persistent_id(self, item: Any) -> str | None:
        if not isinstance(item, type | FunctionType):
            return None
        file = getattr(sys.modules.get(item.__module__), "__file__", None)
        # What a closure or a notebook's class does is not told by any file.
        is_told = item.__module__ == "builtins" or (
            file and "<" not in item.__qualname__ and Path(file).is_file()
        )
        version = file and _file_digest(file, Path(file).stat().st_mtime_ns) if is_told else _kept(item)
        return f"{item.__module__}.{item.__qualname__} {version}"


@cache
def _file_digest(file: str, changed: int) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


@cache
def _kept(item: Any) -> str:
    """A mark for this very object. The cache keeps it alive, so that no other gets its mark."""
    return os.urandom(8).hex()


def _digest_of(flows: Flows) -> str:
    others = (frame.write_csv() for frame in (flows.tags, flows.extras, flows.endpoints) if frame.width)
    digest = hashlib.sha256(repr((flows.schema, flows.benign, fingerprint(flows.to_array()))).encode())
    for text in others:
        digest.update(text.encode())
    return digest.hexdigest()
