"""Scoring the same trees with nidsmith, LightGBM, XGBoost, scikit-learn and ONNX Runtime.

Every engine gets the same row-major float32 array and both cores. A tenth of the rows hold NaN or sit on
a threshold's float32 edge.
"""

import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import CIC_SUBSET, Comparison, Timing, peer_script, scratch, timed_call
from nidsmith.detectors.boost import PARAMETERS, ROUNDS
from nidsmith.io.load import read_flows
from nidsmith.model.tree_import import from_lightgbm, from_scikit_learn

SIZES = (100, 100_000, 1_000_000)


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


def run():
    flows = read_flows(CIC_SUBSET)
    # Some peers refuse infinity.
    real, is_attack = np.clip(flows.to_array(dtype=np.float32), -1e30, 1e30), ~flows.is_class(flows.benign)
    booster = lightgbm.train({**PARAMETERS, "objective": "binary"}, lightgbm.Dataset(real, is_attack), ROUNDS)
    booster.save_model(scratch("trees.txt"))
    trees = from_lightgbm(booster)
    np.savez(scratch("trees.npz"), **trees.arrays())
    for count in SIZES:
        rows, repeats = rows_with_edges(real, trees, count), 200 if count < 1000 else 3
        np.save(scratch("rows.npy"), rows)
        peers = peer_script("tree_engines", scratch(""), repeats).json()
        ours = timed_call(lambda rows=rows: trees.predict(rows), repeats + 1)
        for name, seconds in peers.items():
            note = agreement(trees.predict(rows)[:, 0] > 0, np.load(scratch(f"{name}.npy")) > 0)
            yield Comparison("Score 150 boosted trees", f"{count:,} rows", ours, name, Timing(seconds), note)

    forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(real, flows.classes.to_numpy())
    trees = from_scikit_learn(forest, np.arange(forest.n_classes_), forest.n_classes_)
    for count in SIZES:
        rows = rows_with_edges(real, trees, count)
        ours, peer = (
            timed_call(lambda f=f, rows=rows: f(rows)) for f in (trees.predict, forest.predict_proba)
        )
        gap = np.abs(trees.predict(rows) - forest.predict_proba(rows)).max()
        note = f"probabilities within {gap:.0e}"
        yield Comparison("Score a 100-tree forest", f"{count:,} rows", ours, "scikit-learn", peer, note)
