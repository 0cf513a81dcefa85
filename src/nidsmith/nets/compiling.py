"""Compiling a network takes longer than training it, so programs are kept on disk and shapes are few."""

import os
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from platformdirs import user_cache_path

SMALLEST_BUCKET = 4096


@cache
def keep_compiled_programs() -> None:
    """Use the user's cache folder, unless JAX was given another or the folder cannot be written."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = user_cache_path("nidsmith") / "jax"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


class Pool(NamedTuple):
    """Rows to draw batches from, padded so that tables of many lengths share one compiled program."""

    rows: Any
    length: Any

    @classmethod
    def of(cls, rows: np.ndarray, at_least: int = 0) -> Pool:
        bucket = SMALLEST_BUCKET
        while bucket < max(len(rows), at_least):
            bucket *= 4
        padded = np.zeros((bucket, *rows.shape[1:]), np.float32)
        padded[: len(rows)] = rows
        return cls(padded, np.int32(len(rows)))

    def indices(self, key: jax.Array, count: int) -> jax.Array:
        """Random row numbers, with replacement, that never fall in the padding."""
        return self.places_at(jax.random.uniform(key, (count,)))

    def places_at(self, chances: jax.Array) -> jax.Array:
        return (chances * self.length).astype("int32").clip(0, self.length - 1)

    def draw(self, key: jax.Array, count: int) -> jax.Array:
        return self.rows[self.indices(key, count)]
