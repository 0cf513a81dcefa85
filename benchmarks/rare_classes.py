"""Botnet F1 against the number of Botnet rows in training: python -m benchmarks.rare_classes

All remedies of a seed get the same rows and the same test set, so their differences are paired.
"""

import numpy as np
from scipy import stats

import nidsmith
from benchmarks.harness import CIC_SUBSET
from nidsmith.detectors.training import ModelBuilder
from nidsmith.evaluation.augmentation import Candidate
from nidsmith.evaluation.scorecard import score_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.synthesis.registry import AUTO, DEFAULT_METHOD, synthesizer
from nidsmith.table.splits import split_flows

SIZES = (10, 20, 50, 200, None)
SEEDS = range(5)
FALSE_ALARMS = 0.002
BASELINES = ("class weights", "SMOTE")


def models(train, seed):
    plain = ModelBuilder.of(train, TrainingSettings(false_alarms=FALSE_ALARMS, seed=seed))
    smote = plain.with_made_up(Candidate(synthesizer("smote"), 4).maker(train, ["Botnet"], seed))
    for name, builder in zip(BASELINES, (plain, smote), strict=True):
        yield name, builder.with_detector().finish()
    for method in (DEFAULT_METHOD, AUTO):
        yield method, nidsmith.train(train, augment=method, false_alarms=FALSE_ALARMS, seed=seed).model


def trial(flows, size, seed):
    split = split_flows(flows, seed=seed)
    botnet, kept = np.flatnonzero(split.train.is_class("Botnet")), ~split.train.is_class("Botnet")
    kept[np.random.default_rng(seed).permutation(botnet)[:size]] = True
    return {
        name: score_flows(model, split.test).metrics for name, model in models(split.train.take(kept), seed)
    }


def paired(differences):
    half = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{differences.mean():+.3f} ({differences.mean() - half:+.3f} to {differences.mean() + half:+.3f})"


def main():
    flows = nidsmith.read_flows(CIC_SUBSET)
    print("| Botnet rows | Remedy | F1 | False alarms | Against class weights | Against SMOTE |")
    print("| --- | --- | --- | --- | --- | --- |")
    for size in SIZES:
        runs = [trial(flows, size, seed) for seed in SEEDS]
        f1 = {name: np.array([run[name].per_class["Botnet"].f1.value for run in runs]) for name in runs[0]}
        for name, values in f1.items():
            alarms = np.mean([run[name].false_alarm_rate.value for run in runs])
            gains = ["" if name in BASELINES else paired(values - f1[other]) for other in BASELINES]
            print(
                f"| {size or 'all'} | {name} | {values.mean():.3f} | {alarms:.2%} | {' | '.join(gains)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
