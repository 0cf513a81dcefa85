"""Scoring the same trees with nidsmith, LightGBM, XGBoost, scikit-learn and ONNX Runtime.

Every engine gets the same row-major float32 array and both cores. A tenth of the rows hold NaN or sit on
a threshold's float32 edge. On a processor with AVX-512, nidsmith is also timed when compiled for AVX2 only;
the peers keep all that the processor has.
"""

import sys

import lightgbm
import numpy as np
from llvmlite.binding import get_host_cpu_features
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import CIC_SUBSET, Comparison, Timing, peer_script, scratch, timed_call, timed_process
from nidsmith.detectors.learners.boost import PARAMETERS, ROUNDS
from nidsmith.io.load import read_flows
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.importing import from_lightgbm, from_scikit_learn

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)
AVX2_ONLY = ("NUMBA_CPU_NAME=znver2", "NUMBA_CPU_FEATURES=+avx2,+fma,+bmi,+bmi2")


def rows_with_edges(real, trees, count):
    random = np.random.default_rng(0)
    rows = np.ascontiguousarray(real[random.integers(len(real), size=count)])
    for _ in range(10):
        places, nodes = np.arange(0, count, 10), random.choice(np.flatnonzero(~trees.is_leaf), count // 10)
        cuts = np.clip(trees.threshold[nodes], -1e30, 1e30)
        choices = [cuts, np.nextafter(cuts, np.float32(np.inf)), np.full_like(cuts, np.nan)]
        rows[places, trees.feature[nodes]] = np.choose(random.integers(3, size=len(cuts)), choices)
    return rows


def agreement(ours, theirs):
    differing = int((ours != theirs).sum())
    return f"{differing} classes differ" if differing else "same classes"


def vector_widths():
    """The settings that give each width which this processor can run, its own first."""
    features = get_host_cpu_features()
    if features.get("avx512bw"):
        return {"AVX-512": (), "AVX2": (*AVX2_ONLY, f"NUMBA_CACHE_DIR={scratch('avx2')}")}
    return {"AVX2" if features.get("avx2") else "128 bits": ()}


def time_saved_trees(repeats):
    trees, rows = TreeEnsemble(**np.load(scratch("trees.npz"))), np.load(scratch("rows.npy"))
    np.save(scratch("ours.npy"), trees.predict(rows)[:, 0])
    return timed_call(lambda: trees.predict(rows), repeats).seconds


def run():
    flows = read_flows(CIC_SUBSET)
    # Some peers refuse infinity.
    real, is_attack = np.clip(flows.to_array(dtype=np.float32), -1e30, 1e30), ~flows.is_class(flows.benign)
    booster = lightgbm.train({**PARAMETERS, "objective": "binary"}, lightgbm.Dataset(real, is_attack), ROUNDS)
    booster.save_model(scratch("trees.txt"))
    trees = from_lightgbm(booster)
    np.savez(scratch("trees.npz"), **trees.arrays())
    for count in SIZES:
        rows, repeats = rows_with_edges(real, trees, count), max(3, min(200, 100_000 // count))
        np.save(scratch("rows.npy"), rows)
        peers = peer_script("tree_engines", scratch(""), repeats).json()
        fastest = min(peers, key=peers.get)
        for width, settings in vector_widths().items():
            ours = timed_process("env", *settings, sys.executable, "-m", __name__, repeats).json()
            others = ", ".join(f"{name} {peers[name] / ours:.1f}x" for name in peers if name != fastest)
            note = agreement(np.load(scratch("ours.npy")) > 0, np.load(scratch(f"{fastest}.npy")) > 0)
            yield Comparison(
                f"Score 150 boosted trees, {width}",
                f"{count:,} rows",
                Timing(ours),
                fastest,
                Timing(peers[fastest]),
                f"{note}; {others}",
            )

    forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(real, flows.classes.to_numpy())
    trees = from_scikit_learn(forest, np.arange(forest.n_classes_), forest.n_classes_)
    for count in (100, 100_000):
        rows = rows_with_edges(real, trees, count)
        ours, peer = (
            timed_call(lambda f=f, rows=rows: f(rows)) for f in (trees.predict, forest.predict_proba)
        )
        gap = np.abs(trees.predict(rows) - forest.predict_proba(rows)).max()
        note = f"probabilities within {gap:.0e}"
        yield Comparison("Score a 100-tree forest", f"{count:,} rows", ours, "scikit-learn", peer, note)


if __name__ == "__main__":
    print(time_saved_trees(int(sys.argv[1])))
