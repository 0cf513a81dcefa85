"""The model that `run` saves beside its plain detector: python -m benchmarks.added_heads [mixed|botnet]

Both are scored on the same test rows of each seed, so their differences are paired.
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import stats

import nidsmith
from benchmarks.harness import CIC_SUBSET, DATA, scratch
from nidsmith.table.splits import split_flows

SEEDS = range(5)
BOTNET_ROWS = 20


def figures(result, attack):
    sides = (
        (result.metrics_before_hardening, result.audit_before),
        (result.scores.metrics, result.audit_after),
    )
    return [
        {
            "detection": metrics.detection_rate.value,
            "false alarms": metrics.false_alarm_rate.value,
            "proved": audit.overall.proved,
            f"{attack} F1": metrics.per_class[attack].f1.value,
        }
        for metrics, audit in sides
    ]


def mixed(seed):
    """Two workstations' days, with the inbound probes as the class Scan."""
    flows = nidsmith.read_flows(DATA / "networks" / "mixed")
    name = pl.when(pl.col("class") == flows.benign).then("class").otherwise(pl.lit("Scan"))
    flows = replace(flows, tags=flows.tags.with_columns(name.alias("class"), name.alias("label")))
    return figures(nidsmith.run(flows, scratch("added-heads"), seed=seed), "Scan")


def botnet(seed):
    split = split_flows(nidsmith.read_flows(CIC_SUBSET), seed=seed)
    kept = ~split.train.is_class("Botnet")
    kept[np.random.default_rng(seed).permutation(np.flatnonzero(~kept))[:BOTNET_ROWS]] = True
    options = {"test": split.test, "false_alarms": 0.002, "seed": seed}
    return figures(nidsmith.run(split.train.take(kept), scratch("added-heads"), **options), "Botnet")


if __name__ == "__main__":
    studies = {"mixed": mixed, "botnet": botnet}
    for study in sys.argv[1:] or studies:
        runs = [studies[study](seed) for seed in SEEDS]
        for name in runs[0][0]:
            plain, saved = np.array([[side[name] for side in run] for run in runs]).T
            half = stats.t.ppf(0.975, len(runs) - 1) * stats.sem(saved - plain)
            print(
                f"{study}, {name}: {plain.mean():.4f} plain, {saved.mean():.4f} saved (± {half:.4f})",
                flush=True,
            )
