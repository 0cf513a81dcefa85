"""A lab's attacks on other networks: python -m benchmarks.other_networks [PART...]

Parts: network, alone (the two headline figures), run-network, run-alone, rivals, meters, captures, lab.
Each figure is a mean over three seeds, with the lowest and the highest seed beside it.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy import linalg, stats

import nidsmith
from benchmarks.accuracy import show
from benchmarks.harness import CIC_SUBSET, DATA, scratch
from nidsmith.detectors.training import ModelBuilder
from nidsmith.io.load import NO_OPTIONS, read_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.network import read_network
from nidsmith.pipeline.travelling import TRAVELLING, TravellingRows, with_detectors
from nidsmith.synthesis.registry import synthesizer
from nidsmith.table.arrays import to_frame
from nidsmith.table.flows import concat
from nidsmith.table.relations import with_relations
from nidsmith.table.splits import split_flows

BUDGET, SEEDS = 0.005, range(3)
OWN, TEST = (DATA / "cse-cic-ids2018" / name for name in ("own-traffic.csv.gz", "test.csv.gz"))
CORRECTED = DATA / "cic-ids2017-corrected"
ATTACKS = {
    "SYN scan": "networks/attacks/syn-scan.pcap.gz",
    "SSH brute force": "networks/attacks/ssh-brute-force.pcap.gz",
    "FTP brute force": "networks/attacks/ftp-brute-force.pcap.gz",
    "slowloris": "captures/slowloris.pcap",
}


@cache
def lab_rows():
    return read_flows([DATA / "cic-ids2017", DATA / "cic-ids2017-more"])


@cache
def rows_of_2018():
    return read_flows(TEST)


def on_2018(model):
    scores = nidsmith.evaluate(model, rows_of_2018()).scores
    recalls = {label: found.value for label, found in scores.detected_by_label.items()}
    return {
        "mean recall": np.mean(list(recalls.values())),
        "false alarms": scores.metrics.false_alarm_rate.value,
        **recalls,
    }


def with_network(result):
    return on_2018(result.model) | {"lab false alarms": result.transfer.lab_false_alarms.value}


def calibrated(model):
    before = {f"{name} before calibrate": value for name, value in list(on_2018(model).items())[:2]}
    return before | on_2018(nidsmith.calibrate(model, OWN).model)


def trained(lab, seed, **options):
    return nidsmith.train(lab, false_alarms=BUDGET, seed=seed, **options)


def network():
    show("train --network", [with_network(trained(lab_rows(), seed, network=OWN)) for seed in SEEDS])


def alone():
    show("train, then calibrate", [calibrated(trained(lab_rows(), seed).model) for seed in SEEDS])


def hardened(seed, **options):
    return nidsmith.run(lab_rows(), scratch("other-networks"), false_alarms=BUDGET, seed=seed, **options)


def run_network():
    show("run --network", [with_network(hardened(seed, network=OWN)) for seed in SEEDS])


def run_alone():
    show("run, then calibrate", [calibrated(hardened(seed).model) for seed in SEEDS])


def meters():
    results = [trained(CORRECTED, seed, network=OWN) for seed in SEEDS]
    show("train --network, from the corrected meter's rows", [*map(with_network, results)])


def rivals():
    """The same builder and main head, with other rows in place of the shifted ones."""
    lab, own = read_network(lab_rows(), OWN, NO_OPTIONS, 0, context=False)
    figures = {}
    for seed in SEEDS:
        settings = TrainingSettings(false_alarms=BUDGET, seed=seed)
        builder = with_detectors(ModelBuilder.of(with_relations(lab), settings, own))
        main = {plan: fit for plan, fit in builder.heads.items() if plan != TRAVELLING}

        def rows(shift, builder=builder):
            return TravellingRows.of(replace(builder, settings=replace(builder.settings, shift=shift)))

        plain = rows("none")
        ways = {
            "no shifted rows": plain,
            **{shift: rows(shift) for shift in ("declared", "transport", "both")},
            "CORAL": coral(plain),
            **{method: synthesized(plain, method, seed) for method in ("smote", "gan", "wgan", "cgan")},
        }
        heads = {"class weights, every feature": main}
        heads |= {name: main | {TRAVELLING: way.fit()} for name, way in ways.items()}
        for name, chosen in heads.items():
            figures.setdefault(name, []).append(on_2018(replace(builder, heads=chosen).finish()))
    for name, seeds in figures.items():
        show(name, [dict(list(each.items())[:2]) for each in seeds])
    show_gain(
        *([list(each.values())[2:] for each in figures[name]] for name in ("declared", "no shifted rows"))
    )


def show_gain(shifted, plain):
    gains = np.subtract(shifted, plain)
    seeds = stats.ttest_1samp(gains.mean(axis=1), 0).confidence_interval()
    labels = stats.bootstrap([gains.mean(axis=0)], np.mean, rng=0, method="percentile").confidence_interval
    print(
        f"Gain from shifted rows: {gains.mean():.3f}; 95% over seeds {seeds.low:.3f} to {seeds.high:.3f}, "
        f"over labels {labels.low:.3f} to {labels.high:.3f}"
    )


def synthesized(rows, method, seed):
    """Each tool's rows give way to as many from a synthesizer that learnt their portable features."""
    drawn, schema = rows.shifted, rows.shifted.schema.select(rows.portable)
    tags = drawn.tags.with_columns(origin=pl.lit("observed", drawn.tags["origin"].dtype))
    narrow = replace(drawn, schema=schema, features=drawn.features[schema.names], tags=tags)
    parts = []
    for label in tags["label"].unique(maintain_order=True):
        own = np.flatnonzero((tags["label"] == label).to_numpy())
        part = narrow.take(own)
        if part.classes[0] != part.benign:
            real = narrow.take(own[np.unique(rows.sources[own], return_index=True)[1]])
            part = synthesizer(method, len(real)).fit(real, seed).sample(len(own), seed)
        parts.append(part)
    return replace(rows, shifted=replace(drawn, features=concat(parts).features))


def coral(rows):
    """CORAL, on logarithms: the lab's rows get the mean and covariance of the network's.

    Both are taken from benign rows, since the network has no others. The port is a name, and stays.
    """
    schema = rows.shifted.schema.select(name for name in rows.portable if name != "dst_port")
    lab, own, drawn = (
        np.log1p(side.to_array(schema).clip(0))
        for side in (rows.shifter.lab, rows.shifter.network, rows.shifted)
    )
    roots = [linalg.sqrtm(np.cov(side.T) + 1e-3 * np.eye(side.shape[1])) for side in (lab, own)]
    moved = (drawn - lab.mean(axis=0)) @ linalg.inv(roots[0]) @ roots[1] + own.mean(axis=0)
    features = rows.shifted.features.with_columns(to_frame(schema, np.expm1(moved).clip(0).round()))
    return replace(rows, shifted=replace(rows.shifted, features=features))


def captures():
    """Each seed deals the everyday captures into halves anew."""
    everyday, lab = sorted((DATA / "networks" / "everyday").iterdir()), read_flows(CORRECTED)

    def alerts(model, data):
        found = nidsmith.detect(model, data)
        return found.alerts, found.rows

    for context in (True, False):
        seeds = []
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(everyday))
            own, other = ([everyday[index] for index in sorted(half)] for half in (order[::2], order[1::2]))
            model = trained(lab, seed, network=own, context=context).model
            inputs = {"false alarms": other} | {name: DATA / path for name, path in ATTACKS.items()}
            seeds.append({name: np.divide(*alerts(model, data)) for name, data in inputs.items()})
        show(f"Corrected CIC and everyday captures, {'with' if context else 'without'} context", seeds)


def lab():
    """The CIC subset's own test rows, with the travelling head and with the main head alone."""
    flows = read_flows(CIC_SUBSET)
    figures = {}
    for seed in SEEDS:
        parts = split_flows(flows, None, seed)
        start = ModelBuilder.of(with_relations(parts.train), TrainingSettings(seed=seed))
        for name, builder in (("main head alone", start.with_detector()), ("default", with_detectors(start))):
            for budget in (0.001, BUDGET):
                model = replace(builder, settings=replace(builder.settings, false_alarms=budget)).finish()
                metrics = nidsmith.evaluate(model, parts.test).scores.metrics
                found = {
                    "macro-F1": metrics.macro_f1.value,
                    "Botnet F1": metrics.per_class["Botnet"].f1.value,
                }
                figures.setdefault(f"In the lab, budget {budget}, {name}", []).append(found)
    for title in sorted(figures):
        show(title, figures[title])


if __name__ == "__main__":
    known = network, alone, run_network, run_alone, rivals, meters, captures, lab
    parts = {part.__name__.replace("_", "-"): part for part in known}
    for name in sys.argv[1:] or parts:
        parts[name]()
