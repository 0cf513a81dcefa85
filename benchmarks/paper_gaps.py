"""The causes of the differences from the two papers: python -m benchmarks.paper_gaps [NAME...]"""

import sys
from dataclasses import replace

import numpy as np
from sklearn.metrics import recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks.harness import DATA
from nidsmith.detectors.learners import forest
from nidsmith.papers.augmentation import preparation as cic
from nidsmith.papers.augmentation.closeness import compare
from nidsmith.papers.augmentation.trial import Division, as_published
from nidsmith.papers.evasion import preparation as kdd
from nidsmith.papers.evasion.attack import Attack
from nidsmith.papers.evasion.detectors import fit_detector
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.finding import OWN_TEST, read_cic_ids2017, read_nsl_kdd
from nidsmith.papers.scores import likeliest

SEEDS = range(3)
TRIES = 300
SVM_ROWS = 20_000


def show(title, figures):
    for name, runs in figures.items():
        print(f"{title}, {name}: {np.mean(runs, axis=0).round(2)}", flush=True)


def strays():
    """Section 3.6.3 of the augmentation paper, with stray rows left in their segments or set apart."""
    data, _ = cic.prepare(read_cic_ids2017(DATA / "cic-ids2017"), SEEDS, cic.PUBLISHED)
    real = data.botnet.features
    refused = ((real["dst_port"] == 8080) & (real["fwd_packets"] == 3) & (real["fwd_bytes"] == 0)).to_numpy()
    on_8080, durations = (real["dst_port"] == 8080).to_numpy(), real["duration"].to_numpy()
    groups = {"refused": refused, "other on 8080": on_8080 & ~refused, "other ports": ~on_8080}
    print("Rows:", {name: int(mask.sum()) for name, mask in groups.items()})
    longest = np.sort(durations)[::-1]
    print(
        "Share of squared durations in the 10 longest flows:", (longest[:10] ** 2).sum() / (longest**2).sum()
    )
    recalls, cosines = {}, {"real rows, drawn again": []}
    for seed in SEEDS:
        examples, random = Division.of(data, cic.AS_PUBLISHED, seed).examples, np.random.default_rng(seed)
        benign = examples.take((examples.labels == 0) & (random.random(len(examples)) < 0.16))
        label, ones = examples.classes.index(cic.BOTNET), np.ones(len(real), int)
        for apart in (False, True):
            made = (
                replace(as_published("gan"), strays_apart=apart)
                .fit(data.botnet, seed)
                .sample(len(real), seed)
            )
            training = benign.plus(made.to_array(examples.schema), label * ones, ones)
            found = (
                likeliest(forest.fit(training, seed, n_estimators=25), examples.rows[data.is_botnet]) == label
            )
            recalls.setdefault(f"strays apart {apart}", []).append(
                [found[mask].mean() for mask in groups.values()]
            )
            cosine = compare(durations, made.features["duration"].to_numpy(), seed).by_rank.mean
            cosines.setdefault(f"strays apart {apart}", []).append(cosine)
        cosines["real rows, drawn again"].append(
            compare(durations, random.choice(durations, len(real)), 0).by_rank.mean
        )
    show("Recall by group", recalls)
    show("Cosine of durations", cosines)


def scaling():
    """Tables 1 and 7 of the evasion paper, with every feature scaled or only durations and bytes."""
    data, _ = kdd.prepare(*read_nsl_kdd(DATA / "nsl-kdd"))
    half, scaled = (
        data.detector_half,
        np.isin(data.encoding.schema.names, ["duration", "src_bytes", "dst_bytes"]),
    )
    rows, scored = (
        np.where(scaled, half.rows, data.encoding.scaling.backward(half.rows)),
        slice(None, None, 10),
    )
    for model, most in ((KNeighborsClassifier(int(len(half) ** 0.5)), None), (SVC(), SVM_ROWS)):
        called = model.fit(rows[:most], half.labels[:most]).predict(rows[scored])
        recalls = recall_score(half.labels[scored], called, average=None).round(2)
        print(
            type(model).__name__, f"accuracy {(called == half.labels[scored]).mean():.3f}, recalls", recalls
        )
        if isinstance(model, KNeighborsClassifier):
            attack = Attack.named("Probe", data.encoding, retain=True)
            real = attack.among(data.tests[OWN_TEST])
            for name, unit in (("original", real.rows), ("saturated", attack.saturate(real.rows))):
                called = model.predict(np.where(scaled, unit, data.encoding.scaling.backward(unit)))
                print(f"Detection rate on Probe, {name}: {(called == real.labels).mean():.2f}")


def probes():
    """The forest's detection rate on the Probe rows of kdd_test, by the features that may change."""
    data, _ = kdd.prepare(*read_nsl_kdd(DATA / "nsl-kdd"))
    content, settings = Attack.named("Probe", data.encoding, retain=True), EvasionSettings()
    others = {"content": "Probe", "content and host": "DoS"}
    attacks = {
        name: replace(content, retained=Attack.named(like, data.encoding, True).retained)
        for name, like in others.items()
    }
    attacks["content, restored after"] = replace(content, restore_after=True)
    real, rates, levels = content.among(data.tests[OWN_TEST]), {}, {}
    for seed in SEEDS:
        detector, random = (
            fit_detector("forest", data.detector_half, settings, seed),
            np.random.default_rng(seed),
        )
        for name, attack in attacks.items():
            traffic = {
                optimizer: attack.perturb(
                    attack.train(detector, data.gan_half, optimizer, settings, seed), real.rows, random
                )
                for optimizer in settings.optimizers
            } | {"saturated": attack.saturate(real.rows), "original": real.rows}
            found = {how: likeliest(detector, rows) == real.labels for how, rows in traffic.items()}
            tries = (
                random.random(real.rows.shape) * (random.random(real.rows.shape) < random.random())
                for _ in range(TRIES)
            )
            searched = [likeliest(detector, attack.settle(real.rows, each)) == real.labels for each in tries]
            for how, hits in (found | {f"best of {TRIES}": np.all(searched, axis=0)}).items():
                rates.setdefault(f"{name}, {how}", []).append(hits.mean())
            for how, rows in traffic.items():
                levels.setdefault(f"{name}, {how}", []).append(rows[:, ~attack.retained].mean())
    show("Detection rate", rates)
    show("Mean free value", levels)


if __name__ == "__main__":
    for experiment in (strays, scaling, probes):
        if experiment.__name__ in sys.argv[1:] or not sys.argv[1:]:
            experiment()
