"""`compare` beside a loop over `train`, on 20,000 CIC rows: five detectors, three augmenters, five seeds.

The loop's seeds share nothing, so it is timed on one and multiplied. Run as a script, this gives CPU
seconds for one seed instead, against loops inside one Python process.
"""

import shutil
import sys
import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

import nidsmith
from benchmarks.harness import CIC_SUBSET, Comparison, Timing, command, scratch

ROWS = 20_000
GRID = {"detector": ["tree", "boost", "forest", "knn", "svm"], "augment": ["none", "smote", "trees"]}


def sample():
    table = pl.read_csv(CIC_SUBSET, infer_schema=False, has_header=False, encoding="utf8-lossy")
    rows = 1 + np.random.default_rng(0).permutation(len(table) - 1)[:ROWS]
    table[[0, *rows]].write_csv(scratch("cic-sample.csv"), include_header=False)
    return scratch("cic-sample.csv")


def loop(path, amount):
    for detector, augment in product(*GRID.values()):
        own = None if augment == "none" else amount
        nidsmith.train(path, detector=detector, augment=augment, amount=own, split="random")


def run(seeds: int = 5) -> Iterator[Comparison]:
    path, out = sample(), scratch("comparing")
    shutil.rmtree(out, ignore_errors=True)
    options = [
        f"--{name}={value}" for name, values in {**GRID, "seed": range(seeds)}.items() for value in values
    ]
    ours = command("compare", path, *options, "--out", out)
    runs = (("--detector", detector, "--augment", augment) for detector, augment in product(*GRID.values()))
    timings = [command("train", path, *each, "--split", "random", "--out", out / "m.nids") for each in runs]
    peer = Timing(seeds * sum(timing.seconds for timing in timings))
    note = "train also validates the synthetic rows; the loop is one seed, multiplied"
    yield Comparison("compare", f"{15 * seeds} runs, {ROWS:,} rows", ours, "A loop over train", peer, note)


if __name__ == "__main__":
    # CPU seconds for one seed, which hold on a busy machine too.
    data = sample()
    nidsmith.train(data, detector="tree")
    jobs = {
        "compare": lambda: nidsmith.compare(data, config=GRID),
        "loop": lambda: loop(data, None),
        "loop with amount=4": lambda: loop(data, 4),
    }
    for title in sys.argv[1:] or jobs:
        start = time.process_time()
        jobs[title]()
        print(f"{title}: {time.process_time() - start:.1f} CPU seconds", flush=True)
