"""The main job's scores on the public datasets: python -m benchmarks.accuracy [nsl-kdd|cic|classes]

Each figure is a mean over seeds, on test rows, with the lowest and the highest seed beside it.
"""

import sys

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import nidsmith
from benchmarks.harness import CIC_SUBSET, DATA, command, scratch
from nidsmith.evaluation.metrics import measure
from nidsmith.table.splits import split_flows

# The subset's attack rows beside all 2,271,320 benign rows of the dataset.
TRUE_BENIGN_SHARE = 0.9863
# The forest has no threshold. This is about the rate that it comes to, for a like-for-like row.
FOREST_FALSE_ALARMS = 0.0014


def show(title, seeds):
    print(title, flush=True)
    for name in seeds[0]:
        values = [figures[name] for figures in seeds]
        print(f"  {name}: {np.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})", flush=True)


def main_job(seed, *arguments):
    timing = command("run", *arguments, "--seed", seed, "--out", scratch("accuracy"), "--json")
    report = timing.json()
    metrics, audit = report["scores"]["metrics"], report["audit_after"]
    overall = ("binary_accuracy", "macro_f1", "detection_rate", "false_alarm_rate")
    return {
        **{name: metrics[name]["value"] for name in overall},
        **{f"{name} F1": row["f1"]["value"] for name, row in metrics["per_class"].items()},
        "survived before hardening": report["audit_before"]["overall"]["survived"],
        **{f"{name} after hardening": audit["overall"][name] for name in ("survived", "proved")},
        **{f"{name} proved": found["proved"] for name, found in audit["per_class"].items()},
        "seconds": timing.seconds,
        "peak MB": timing.peak_mb,
    }


def nsl_kdd():
    folder = DATA / "nsl-kdd"
    arguments = folder / "KDDTrain+.txt", "--test", folder / "KDDTest+.txt", "--false-alarms", 0.01
    show("run, KDDTrain+ to KDDTest+, budget 0.01", [main_job(seed, *arguments) for seed in range(3)])


def cic():
    for budget in (0.001, 0.002):
        seeds = [main_job(seed, CIC_SUBSET, "--false-alarms", budget) for seed in range(5)]
        show(f"run, CIC subset, budget {budget}", seeds)


def classes():
    """`train`, with and without a threshold for each class, beside a chi-squared forest on the same split."""
    flows = nidsmith.read_flows(CIC_SUBSET)
    flows = flows.take(np.isfinite(flows.to_array()).all(axis=1))
    names, results = list(flows.class_counts()), {}
    for seed in range(5):
        split, found = split_flows(flows, seed=seed), {}
        for options in ({}, {"false_alarms": FOREST_FALSE_ALARMS}, {"benign_share": TRUE_BENIGN_SHARE}):
            title = f"train {options}"
            nidsmith.train(split.train, scratch("classes.nids"), seed=seed, **options)
            scores = nidsmith.evaluate(
                scratch("classes.nids"), split.test, benign_share=TRUE_BENIGN_SHARE
            ).scores
            found[title] = scores.metrics
        known, truth = (np.array([*map(names.index, side.classes)]) for side in (split.train, split.test))
        forest = RandomForestClassifier(random_state=seed, n_jobs=-1)
        pipeline = make_pipeline(MinMaxScaler(), SelectKBest(chi2, k=32), forest).fit(
            split.train.to_array(), known
        )
        found["forest"] = measure(truth, pipeline.predict(split.test.to_array()), names, TRUE_BENIGN_SHARE)
        for title, metrics in found.items():
            results.setdefault(title, []).append(
                {
                    "macro-F1": metrics.macro_f1.value,
                    "Botnet F1": metrics.per_class["Botnet"].f1.value,
                    "Botnet F1 at the true share": metrics.per_class["Botnet"].f1_at_share,
                    "Botnet recall": metrics.per_class["Botnet"].recall.value,
                    "false alarms": metrics.false_alarms,
                    "benign rows": metrics.benign_rows,
                }
            )
    for title, seeds in results.items():
        show(title, seeds)


if __name__ == "__main__":
    parts = {"nsl-kdd": nsl_kdd, "cic": cic, "classes": classes}
    for name in sys.argv[1:] or parts:
        parts[name]()
