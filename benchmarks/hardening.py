"""What hardening gives and costs: python -m benchmarks.hardening [nsl-kdd] [corrected] [cic]"""

import sys
from collections import defaultdict

import numpy as np

import nidsmith
from benchmarks.harness import CIC_SUBSET, DATA, scratch
from nidsmith.detectors.training import NOVELTY, ModelBuilder
from nidsmith.model.settings import TrainingSettings
from nidsmith.robustness.audit import audit_models, audit_targets
from nidsmith.robustness.hardening.hardening import hardened_model
from nidsmith.robustness.target import ModelTarget
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.table.splits import assign_folds

FOLDS = 5


def print_figures(title, figures):
    print(f"\n{title}\n\n| Figure | Mean | Each |\n| --- | --- | --- |")
    for name, values in figures.items():
        print(
            f"| {name} | {np.mean(values):.4f} | {', '.join(f'{value:.4f}' for value in values)} |",
            flush=True,
        )


def over_seeds(title, seeds, data, **options):
    figures = defaultdict(list)
    for seed in range(seeds):
        result = nidsmith.run(data, scratch("hardening"), seed=seed, **options)
        for stage, metrics in ("before", result.metrics_before_hardening), ("after", result.scores.metrics):
            figures[f"false alarms {stage}"].append(metrics.false_alarm_rate.value)
            figures[f"binary accuracy {stage}"].append(metrics.binary_accuracy.value)
            figures[f"macro-F1 {stage}"].append(metrics.macro_f1.value)
            if "Botnet" in metrics.per_class:
                figures[f"Botnet F1 {stage}"].append(metrics.per_class["Botnet"].f1.value)
        for name, found in result.audit_after.per_class.items():
            figures[f"{name} survived before"].append(result.audit_before.per_class[name].survived)
            for figure in ("clean", "survived", "proved"):
                figures[f"{name} {figure} after"].append(getattr(found, figure))
    print_figures(title, figures)


def nsl_kdd():
    train, test = (DATA / "nsl-kdd" / name for name in ("KDDTrain+.txt", "KDDTest+.txt"))
    over_seeds("KDDTrain+ to KDDTest+, budget 0.01", 3, train, test=test, false_alarms=0.01)


def cic():
    over_seeds("CIC-IDS2017 subset, budget 0.001", 5, CIC_SUBSET)


def corrected():
    """The hardened model is also searched without its proof, so that no row is spared the searches."""
    flows = nidsmith.read_flows(DATA / "cic-ids2017-corrected")
    threat, folds, figures = (
        load_threat_model(None, flows.schema),
        assign_folds(flows, FOLDS, 0),
        defaultdict(list),
    )
    for fold in range(FOLDS):
        train, test = flows.take(folds != fold), flows.take(folds == fold)
        builder = ModelBuilder.of(train, TrainingSettings(false_alarms=0.004)).with_detector()
        model = hardened_model(builder.with_heads(NOVELTY), threat, 0)
        before, after = audit_models([builder.finish(), model], test, threat, 0, train)
        [searched] = audit_targets([ModelTarget(model)], model.schema, test, threat, 0, train)
        figures["false alarms before"].append(before.false_alarm_rate.value)
        figures["false alarms after"].append(after.false_alarm_rate.value)
        for name, found in after.per_class.items():
            figures[f"{name} survived before"].append(before.per_class[name].survived)
            figures[f"{name} clean after"].append(found.clean)
            figures[f"{name} survived after"].append(searched.per_class[name].survived)
            figures[f"{name} proved after"].append(found.proved)
    print_figures(f"Corrected CIC-IDS2017, {FOLDS} folds, budget 0.004", figures)


if __name__ == "__main__":
    studies = {"nsl-kdd": nsl_kdd, "corrected": corrected, "cic": cic}
    for study in sys.argv[1:] or studies:
        studies[study]()
