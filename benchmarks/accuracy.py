"""The main job's scores on the public datasets: python -m benchmarks.accuracy [nsl-kdd|cic|classes]

Each figure is a mean over seeds, on test rows, with the lowest and the highest seed beside it.
"""

import sys

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import nidsmith
from benchmarks.harness import CIC_SUBSET, DATA, command, scratch

# About that of the whole dataset's 2,271,320 benign rows beside the subset's attacks, and the usual one.
BENIGN_SHARE = 0.99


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
    """`train`, with and without a threshold for each class, beside a chi-squared forest."""
    flows = nidsmith.read_flows(CIC_SUBSET)
    flows = flows.take(np.isfinite(flows.to_array()).all(axis=1))
    forest = make_pipeline(SelectKBest(chi2, k=32), RandomForestClassifier())
    grids = [
        {"detector": "boost", "benign_share": [None, BENIGN_SHARE]},
        {"detector": forest, "class_weights": False},
    ]
    for grid in grids:
        runs = nidsmith.compare(flows, config=grid, false_alarms=0.001, seed=range(3)).table
        for key, seeds in runs.group_by("detector", "benign_share", "false_alarms", maintain_order=True):
            show(
                key,
                seeds.select("false_alarm_rate", "macro_f1", "f1:Botnet", "f1_at_share:Botnet").to_dicts(),
            )


if __name__ == "__main__":
    parts = {"nsl-kdd": nsl_kdd, "cic": cic, "classes": classes}
    for name in sys.argv[1:] or parts:
        parts[name]()
