"""What all benchmarks share: inputs, timed processes, the peers' environment and the table of ratios."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("NIDSMITH_TEST_DATA", ROOT.parent / "shared" / "data"))
CIC_SUBSET = DATA / "cic-ids2017" / "subset.csv.gz"
SCRATCH = ROOT / ".bench"
NIDSMITH = Path(sys.executable).with_name("nidsmith")
PEER_PYTHON = ROOT / ".peers" / "bin" / "python"


@dataclass(frozen=True)
class Timing:
    """`peak_mb` is known only for a whole process. `output` is what that process printed."""

    seconds: float
    peak_mb: float | None = None
    output: str = ""

    def json(self):
        return json.loads(self.output)


@dataclass(frozen=True)
class Comparison:
    """One row of the table. A benchmark module's `run()` yields these.

    `api` is the same job as a Python call, where `ours` is a command.
    """

    feature: str
    size: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None
    note: str = ""
    api: Timing | None = None


def scratch(name: str) -> Path:
    SCRATCH.mkdir(exist_ok=True)
    return SCRATCH / name


def timed_process(*command: object) -> Timing:
    """Wall time and peak resident memory of a command."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # Through a small launcher, since a child's peak memory starts from its parent's.
        launcher = [sys.executable, "-S", Path(__file__).with_name("launcher.py"), usage.name]
        done = subprocess.run([*launcher, *map(str, command)], capture_output=True, text=True, cwd=ROOT)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
        seconds, peak_mb = map(float, usage.read().split())
    return Timing(seconds, peak_mb, done.stdout)


def command(*arguments: object) -> Timing:
    """The nidsmith command, start-up included."""
    return timed_process(NIDSMITH, *arguments)


def peer_script(name: str, *arguments: object) -> Timing:
    """benchmarks/peers/NAME.py in the peers' environment, which `make peers` sets up."""
    return timed_process(PEER_PYTHON, Path(__file__).with_name("peers") / f"{name}.py", *arguments)


def timed_call(call: Callable[[], object], repeats: int = 3) -> Timing:
    """The best of several calls in this process."""

    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return Timing(min(once() for _ in range(repeats)))


def tiled_cic(rows: int) -> Path:
    """The CIC subset, shuffled and repeated to `rows` rows. For timing only, never for accuracy.

    Each repeat shifts two columns a little, so that rows stay distinct.
    """
    path = scratch(f"cic-{rows}.csv")
    if path.exists():
        return path
    table = pl.read_csv(CIC_SUBSET, infer_schema=False, has_header=False, encoding="utf8-lossy")
    header, body = table[:1], table[1:]
    body = body[np.random.default_rng(0).permutation(len(body))]
    duration, longest_gap = body.columns[1], body.columns[18]
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        header.write_csv(file, include_header=False)
        for repeat, start in enumerate(range(0, rows, len(body))):
            shifted = pl.col(duration, longest_gap).cast(pl.Float64) * (1 + repeat / 10_000) + repeat
            body[: rows - start].with_columns(shifted.cast(pl.Int64)).write_csv(file, include_header=False)
    return draft.rename(path)
