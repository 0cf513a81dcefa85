"""Botnet F1 against the number of Botnet rows in training: python -m benchmarks.rare_classes

All remedies of a seed get the same rows and the same test set, so their differences are paired.
"""

import polars as pl

import nidsmith
from benchmarks.harness import CIC_SUBSET, scratch
from nidsmith.evaluation.paired import over_seeds

GRID = {
    "keep_rows": [{"Botnet": size} for size in (20, 200)],
    "augment": ["none", "smote", "trees"],
    # As `train --augment` does: validation rows choose the classes and the amount.
    "amount": "auto",
    "seed": range(5),
    "false_alarms": 0.002,
}
BASELINES = ("none", "smote")


def main():
    table = nidsmith.compare(CIC_SUBSET, scratch("rare-classes"), config=GRID).table
    print("| Botnet rows | Remedy | F1 | False alarms | Against class weights | Against SMOTE |")
    print("| --- | --- | --- | --- | --- | --- |")
    for (size,), runs in table.group_by(pl.col("keep_rows").fill_null("all"), maintain_order=True):
        f1 = {name: runs.filter(augment=name)["f1:Botnet"] for name in GRID["augment"]}
        for name, values in f1.items():
            gains = (over_seeds(values - f1[other]) for other in BASELINES)
            paired = " | ".join(f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})" for gain in gains)
            alarms = runs.filter(augment=name)["false_alarm_rate"].mean()
            print(f"| {size} | {name} | {values.mean():.3f} | {alarms:.2%} | {paired} |")


if __name__ == "__main__":
    main()
