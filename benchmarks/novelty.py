"""Detection of attack types that training never saw: python -m benchmarks.novelty

KDDTrain+ alone is used. Its attack types are dealt into four groups, and each group is left out in turn.
"""

import numpy as np

from benchmarks.harness import DATA
from nidsmith.detectors.training import NOVELTY, ModelBuilder
from nidsmith.io.load import read_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.table.splits import split_flows

GROUPS = 4
MIN_ROWS = 7


def main():
    flows = read_flows(DATA / "nsl-kdd" / "KDDTrain+.txt")
    labels = flows.tags["label"].to_numpy()
    names, counts = np.unique(labels[~flows.is_class(flows.benign)], return_counts=True)
    types, split = names[counts >= MIN_ROWS], split_flows(flows)
    results = {"main head alone": ([], []), "with the novelty head": ([], [])}
    for group in (types[start::GROUPS] for start in range(GROUPS)):
        known = split.train.take(~np.isin(split.train.tags["label"].to_numpy(), group))
        builder = ModelBuilder.of(known, TrainingSettings(false_alarms=0.01)).with_detector()
        for (detected, alarms), each in zip(
            results.values(), (builder, builder.with_heads(NOVELTY)), strict=True
        ):
            model = each.finish()
            alert = model.margins(model.encode(flows)) > 0
            detected += [alert[labels == name].mean() for name in group]
            benign = split.test.take(split.test.is_class(flows.benign))
            alarms.append((model.margins(model.encode(benign)) > 0).mean())
    for name, (detected, alarms) in results.items():
        print(f"{name}: {np.mean(detected):.3f} of {len(types)} types, {np.mean(alarms):.2%} false alarms")


if __name__ == "__main__":
    main()
