"""The audit of a plain forest and a plain network on KDDTest+'s DoS rows, beside ART's HopSkipJump.

Both attack the same scikit-learn models under the same mask. HopSkipJump's rows count even where they are
not valid flows. It takes seconds for each row, so the two are compared on a sample.
"""

import json
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OrdinalEncoder

import nidsmith
from benchmarks.harness import DATA, Comparison, Timing, peer_script, scratch, timed_call
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.table.flows import Flows

CATEGORIES = ["protocol_type", "service", "flag"]
PLAIN = {
    "forest": (RandomForestClassifier(random_state=0), 40),
    "network": (MLPClassifier((64, 64), max_iter=10, random_state=0), 200),
}


def frame(flows: Flows) -> pd.DataFrame:
    return pd.DataFrame(flows.features.to_dict(as_series=False))


def fitted(classifier: object, train: Flows) -> Pipeline:
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    codes = make_column_transformer(
        (encoder, CATEGORIES), remainder="passthrough", verbose_feature_names_out=False
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(codes, MinMaxScaler(clip=True), classifier).fit(
            frame(train), 1 - train.is_class("Normal")
        )


def audited(model: Pipeline, test: Flows, attacks: np.ndarray, seeds: int) -> tuple[Timing, str]:
    flows = test.take(np.concatenate([attacks, np.flatnonzero(test.is_class("Normal"))]))
    audits = []
    timing = timed_call(lambda: audits.append(nidsmith.audit(model, flows, seed=len(audits))), seeds)
    found = [audit.per_class["DoS"] for audit in audits]
    by_search = ", ".join(
        f"{name} {np.mean([f.by_search[name] for f in found]):.2%}" for name in found[0].by_search
    )
    return timing, (
        f"detection {found[0].clean:.1%} to {np.mean([f.survived for f in found]):.2%} ({by_search}) at "
        f"{audits[0].false_alarm_rate.value:.1%} false alarms"
    )


def run() -> Iterator[Comparison]:
    train, test = (nidsmith.read_flows(DATA / "nsl-kdd" / name) for name in ("KDDTrain+.txt", "KDDTest+.txt"))
    dos = np.random.default_rng(0).permutation(np.flatnonzero(test.is_class("DoS")))
    movable = load_threat_model(None, test.schema).movable("DoS", test.schema)
    for name, (classifier, sample) in PLAIN.items():
        model = fitted(classifier, train)
        timing, note = audited(model, test, dos, seeds=3)
        yield Comparison(f"audit, {name}", f"{len(dos):,} DoS rows", timing, note=note)

        arrays, prepare = scratch("dos-rows.npz"), model[:-1].transform
        np.savez(
            arrays,
            training=prepare(frame(train)),
            labels=1 - train.is_class("Normal"),
            rows=prepare(frame(test.take(dos[:sample]))).astype(np.float32),
            mask=np.isin(model[:-1].get_feature_names_out(), list(movable)).astype(np.float32),
        )
        peer = peer_script("hop_skip_jump", name, json.dumps(classifier.get_params()), arrays).json()
        timing, note = audited(model, test, dos[:sample], seeds=1)
        note += f"; HopSkipJump leaves {peer['survived']:.1%}"
        yield Comparison(
            f"audit, {name}", f"{sample} DoS rows", timing, "ART HopSkipJump", Timing(peer["seconds"]), note
        )
