"""Synthetic rows beside ctgan and SMOTE.

As a speed benchmark: fitting, with nothing compiled beforehand, and sampling, on one seed.
For quality over three seeds, or one for the ctgan package: python -m benchmarks.synthesis
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl

import nidsmith
from benchmarks.harness import (
    CIC_SUBSET,
    DATA,
    Comparison,
    Timing,
    peer_script,
    scratch,
    timed_call,
    timed_process,
)
from nidsmith.evaluation.quality import measure_quality
from nidsmith.synthesis.registry import DEFAULT_METHOD, METHODS, synthesizer
from nidsmith.table.relations import with_relations
from nidsmith.table.splits import split_flows

SEEDS = range(3)
ROWS = 2000
SAMPLED = (1000, 100_000)
NSL_KDD = DATA / "nsl-kdd" / "KDDTrain+.txt"
CLASSES = {"Botnet": CIC_SUBSET, "Web Attack": CIC_SUBSET, "R2L": NSL_KDD, "U2R": NSL_KDD}


def sides(name, seed):
    """A class's training and held-out rows, without those that hold NaN or infinity, which ctgan refuses."""
    flows = with_relations(nidsmith.read_flows(CLASSES[name]))
    real = flows.take(flows.is_class(name) & np.isfinite(flows.to_array()).all(axis=1))
    split = split_flows(real, "random", seed)
    return split.train, split.test


def with_ctgan(train, seed):
    """The package at its defaults. Returns its seconds by step, and its rows."""
    source, out = scratch("ctgan-in.csv"), scratch("ctgan-out.csv")
    pl.DataFrame(train.to_array(), train.schema.names).write_csv(source)
    seconds = peer_script("ctgan_synthesis", source, out, seed, *SAMPLED).json()
    return seconds, pl.read_csv(out, infer_schema_length=None).to_numpy()[:ROWS].astype(float)


def cold_fit(method, seed):
    """Seconds to fit and to make one row, in a new process with empty caches of compiled code."""
    with tempfile.TemporaryDirectory() as cache:
        empty = (f"{name}={cache}" for name in ("NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"))
        timing = timed_process("env", *empty, sys.executable, "-m", "benchmarks.synthesis", method, seed)
    return Timing(timing.json())


def timings(methods, seed, peer):
    train, _ = sides("Botnet", seed)
    for method in methods:
        feature, note = f"Fit {method}", "compilation included"
        fit = partial(synthesizer(method).fit, train, seed)
        yield Comparison(
            feature, f"{len(train):,} rows", cold_fit(method, seed), "ctgan", Timing(peer["fit"]), note
        )
        for count in SAMPLED:
            ours, theirs = timed_call(partial(fit().sample, count)), Timing(peer[str(count)])
            yield Comparison(f"Sample {method}", f"{count:,} rows", ours, "ctgan", theirs)


def run():
    yield from timings((DEFAULT_METHOD, "wgan-gp"), 0, with_ctgan(sides("Botnet", 0)[0], 0)[0])


def rivals(train, seed):
    """imbalanced-learn's SMOTE, and copies moved by a thousandth, which the distance test must catch."""
    from imblearn.over_sampling import SMOTE

    rows, random = train.to_array(), np.random.default_rng(seed)
    smote = SMOTE(sampling_strategy={1: len(rows) + ROWS}, random_state=seed)
    made, _ = smote.fit_resample(np.vstack([rows, rows[:1]]), [1] * len(rows) + [0])
    yield "SMOTE (imbalanced-learn)", made[-ROWS:]
    yield "jittered copies", random.choice(rows, ROWS) * random.normal(1, 0.001, (ROWS, rows.shape[1]))


def main():
    figures = defaultdict(list)
    for name in CLASSES:
        for seed in SEEDS:
            train, test = sides(name, seed)
            methods = METHODS if name == "Botnet" else (DEFAULT_METHOD, "wgan-gp")
            made = {m: synthesizer(m).fit(train, seed).sample(ROWS, seed).to_array() for m in methods}
            made |= rivals(train, seed)
            if name == "Botnet" and seed == 0:
                made["ctgan (the package)"] = with_ctgan(train, seed)[1]
            for method, rows in made.items():
                found = measure_quality(train.schema, rows, train.to_array(), test.to_array(), seed)
                figures[name, method].append((found.valid, found.auc, found.copies, found.distance_ratio))
    print("| Class | Method | Valid | AUC | Copies | Distance |\n| --- | --- | --- | --- | --- | --- |")
    for (name, method), seeds in figures.items():
        valid, auc, copies, distance = np.mean(seeds, axis=0)
        print(f"| {name} | {method} | {valid:.1%} | {auc:.2f} | {copies:.1%} | {distance:.2f} |")


def fit_once(method, seed):
    train, _ = sides("Botnet", int(seed))
    start = time.perf_counter()
    synthesizer(method).fit(train, int(seed)).sample(1)
    print(json.dumps(time.perf_counter() - start))


if __name__ == "__main__":
    fit_once(*sys.argv[1:]) if sys.argv[1:] else main()
