"""Fitting and scoring each of the five classic detectors, beside scikit-learn's, on NSL-KDD.

Both sides get the same rows, and scikit-learn's get theirs scaled and one-hot coded beforehand.
"""

import math
from collections.abc import Iterator
from importlib import import_module

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import DATA, Comparison, timed_call
from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.detectors.mlp import HIDDEN
from nidsmith.detectors.scaled import Inputs
from nidsmith.detectors.tree import MAX_DEPTH
from nidsmith.io.load import read_flows

SIZES = (10_000, 100_000)


def run() -> Iterator[Comparison]:
    flows = read_flows(DATA / "nsl-kdd" / "KDDTrain+.txt")
    examples = examples_from(flows, flows.schema, tuple(flows.class_counts()), balance=False)
    place = np.arange(len(examples))
    for size in SIZES:
        train, test = examples.take(place < size), examples.take(place >= len(place) - size // 4)
        peers = {
            "forest": RandomForestClassifier(random_state=0, n_jobs=-1),
            "tree": DecisionTreeClassifier(max_depth=MAX_DEPTH, random_state=0),
            "knn": KNeighborsClassifier(math.isqrt(size), n_jobs=-1),
            "svm": SVC(C=10),
            "mlp": MLPClassifier(HIDDEN, early_stopping=True, random_state=0),
        }
        for name, peer in peers.items():
            yield compare(name, peer, train, test)


def compare(name: str, peer, train: Examples, test: Examples) -> Comparison:
    fit, inputs = import_module(f"nidsmith.detectors.{name}").fit, Inputs.fit(train, log=True)
    rows = [part.rows if name in ("forest", "tree") else inputs.one_hot(part.rows) for part in (train, test)]
    called = {}

    def ours() -> None:
        called["ours"] = fit(train, 0).predict(test.rows).argmax(axis=1)

    def theirs() -> None:
        called["theirs"] = peer.fit(rows[0], train.labels).predict(rows[1])

    timings = timed_call(ours, 2), timed_call(theirs, 1)
    right = [f"{(labels == test.labels).mean():.4f}" for labels in called.values()]
    size, note = f"{len(train):,} + {len(test):,} rows", f"accuracy {right[0]} against {right[1]}"
    return Comparison(f"Fit and score {name}", size, timings[0], type(peer).__name__, timings[1], note)
