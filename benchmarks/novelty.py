"""Detection of attack types that training never saw: python -m benchmarks.novelty

KDDTrain+ alone is used. Its attack types are dealt into four groups, and each group is left out in turn.
"""

import numpy as np

import nidsmith
from benchmarks.harness import DATA

GROUPS = 4
MIN_ROWS = 7


def main():
    flows = nidsmith.read_flows(DATA / "nsl-kdd" / "KDDTrain+.txt")
    names, counts = np.unique(flows.tags["label"].filter(~flows.is_class(flows.benign)), return_counts=True)
    types = names[counts >= MIN_ROWS].tolist()
    groups = [types[start::GROUPS] for start in range(GROUPS)]
    table = nidsmith.compare(flows, leave_out=groups, novelty=[False, True], false_alarms=0.01).table
    for name, novelty in (("main head alone", False), ("with the novelty head", True)):
        runs = table.filter(novelty=novelty)
        detected = np.average(runs["mean_label_detection"], weights=[*map(len, groups)])
        alarms = runs["false_alarm_rate"].mean()
        print(f"{name}: {detected:.3f} of {len(types)} types, {alarms:.2%} false alarms")


if __name__ == "__main__":
    main()
