"""Training without labels on real networks: false alarms, real attacks found, simple rivals, and ablations.

Real attacks are mixed into each host's later traffic, under that host's own address.
"""

import sys
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

import nidsmith
from benchmarks.harness import DATA, scratch
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.detectors.training import fit_model
from nidsmith.features.connection import TCP, VIEW, connection_view
from nidsmith.features.derived import TRAFFIC, with_features
from nidsmith.features.events import events_of
from nidsmith.io.load import read_flows
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.episode_heads import Curriculum
from nidsmith.pipeline.screening import with_familiarity
from nidsmith.pipeline.unlabelled import start_unlabelled
from nidsmith.robustness.episodes import audit_episodes
from nidsmith.synthesis.episodes.kinds import known_kinds
from nidsmith.synthesis.episodes.network import Network
from nidsmith.synthesis.episodes.staging import stage
from nidsmith.table.flows import concat
from nidsmith.table.layout import Layout

NETWORKS = DATA / "networks"
MIRAI = DATA / "dialects" / "iot23_conn.log.labeled"
ATTACKS = {
    "nmap": (NETWORKS / "attacks" / "nmap.conn.log.gz", None),
    "SYN scan": (NETWORKS / "attacks" / "syn-scan.pcap.gz", None),
    "SSH brute force": (NETWORKS / "attacks" / "ssh-brute-force.pcap.gz", None),
    "FTP brute force": (NETWORKS / "attacks" / "ftp-brute-force.pcap.gz", None),
    "Slowloris": (DATA / "captures" / "slowloris.pcap", None),
    "HTTPS beacon": (NETWORKS / "attacks" / "beacon.pcap.gz", None),
    "njRAT": (NETWORKS / "attacks" / "njrat.conn.log.gz", "CC"),
    "Hakai": (NETWORKS / "attacks" / "hakai.conn.csv.gz", "C&C"),
    "Torii": (NETWORKS / "attacks" / "torii.conn.csv.gz", "Torii"),
    "Mirai's scan": (MIRAI, "PartOfAHorizontalPortScan"),
    "Mirai's C2": (MIRAI, "C&C"),
    "Mirai's DDoS": (MIRAI, "DDoS"),
}
# The attack whose first 100 flows are spaced out, the seconds between them, and by how much those vary.
SLOWED = {
    "SYN scan, one probe a minute": ("SYN scan", 60, 0),
    "SSH brute force, one attempt in 30 s": ("SSH brute force", 30, 0),
    "FTP brute force, one attempt in 30 s": ("FTP brute force", 30, 0),
    "HTTPS beacon, every 5 minutes with 30% jitter": ("HTTPS beacon", 300, 0.3),
}
EQUAL_FALSE_ALARMS = 0.001
OURS = "nidsmith"


def viewed(path, label=None):
    """Without labels, and with only the rows of `label` if one is given."""
    flows = read_flows(path)
    flows = connection_view(flows.take(flows.is_class(label)) if label else flows)
    tags = flows.tags.with_columns(
        pl.col("class", "label").replace_strict({}, default=None, return_dtype=pl.String)
    )
    return replace(flows, tags=tags, extras=pl.DataFrame(), layout=Layout())


def hosts():
    """Each host's earlier and later benign traffic."""
    days = (viewed(NETWORKS / "quiet" / f"ubuntu-day{day}.conn.log.gz") for day in (1, 2))
    found = {"Ubuntu": tuple(days)}
    for name in ("workstation-008", "workstation-011"):
        flows = viewed(NETWORKS / "mixed" / f"{name}.conn.log.gz", "Benign")
        is_late = (flows.tags["time"] > flows.tags["time"].median()).to_numpy()
        found[name] = flows.take(~is_late), flows.take(is_late)
    return found


def timed(flows, times):
    return replace(flows, tags=flows.tags.with_columns(time=times), endpoints=flows.endpoints.drop("end"))


def slowed(attack, gap, jitter):
    attack = attack.take(attack.tags["time"].arg_sort().to_numpy()[:100])
    seconds = np.cumsum(gap * np.random.default_rng(0).uniform(1 - jitter, 1 + jitter, len(attack)))
    start = attack.tags["time"].min()
    return timed(attack, pl.Series([start + timedelta(seconds=second) for second in seconds]))


def mixed_into(traffic, attack):
    """The traffic with the attack, each in its own order, and the mask of the attack's flows."""
    times, host = attack.tags["time"], traffic.endpoints["src_ip"].mode()[0]
    attack = replace(
        attack,
        tags=attack.tags.with_columns(time=times + (traffic.tags["time"].quantile(0.3) - times.min())),
        endpoints=attack.endpoints.with_columns(src_ip=pl.lit(host), end=pl.lit(None, pl.Datetime("us"))),
    )
    logged = np.concatenate([part.tags["time"].cum_max().to_numpy() for part in (traffic, attack)])
    order = np.argsort(logged, kind="stable")
    return concat([traffic, attack]).take(order), order >= len(traffic)


def rivals(model, earlier, seed):
    """Each maps rows of the model's features to a score."""
    baseline = with_familiarity(with_features(earlier, TRAFFIC))
    baseline = replace(baseline, tags=baseline.tags.with_columns(pl.col("class").fill_null(baseline.benign)))
    normal, view = baseline.to_array(TRAFFIC, np.float32), len(VIEW.names)

    def column(rows, name):
        return rows[:, TRAFFIC.index[name]]

    def fan_out(rows):
        # The counts of Zeek's scan script.
        return np.maximum(
            column(rows, "port_probed_hosts_10m") / 25, column(rows, "pair_probed_ports_10m") / 15
        )

    def regularity(rows):
        # As RITA's score: even gaps, even sizes, and enough connections.
        even = 1 - np.minimum(column(rows, "channel_gap_spread"), 1) + column(rows, "channel_same_sent_share")
        return even + np.minimum(np.log(column(rows, "channel_flows_1d")) / np.log(1000), 1)

    forest = IsolationForest(random_state=seed).fit(np.log1p(normal))
    novelty = fit_model(baseline, TrainingSettings(seed=seed))
    flow_novelty = fit_model(with_features(baseline, VIEW), TrainingSettings(seed=seed))
    rng = np.random.default_rng(seed)
    episodes = stage(known_kinds(), Network.of(events_of(earlier)), rng).thinned(12, rng)
    rows = np.concatenate([episodes.rows(VIEW.names), normal[:, :view]])
    targets = np.append(episodes.attacks, np.zeros(len(normal)))
    alone = boost_trees(rows, targets, np.ones(len(rows)), seed, 100)
    return {
        OURS: model.margins,
        "TCP and failed": lambda rows: (
            (column(rows, "conn_protocol") == TCP) * (column(rows, "conn_outcome") > 0.0)
        ),
        "Fixed fan-out counts": fan_out,
        "Regularity score": regularity,
        "Isolation forest": lambda rows: -forest.score_samples(np.log1p(rows)),
        "Neither context nor episodes": lambda rows: flow_novelty.margins(rows[:, :view]),
        "Context alone": novelty.margins,
        "Episodes alone": lambda rows: alone.predict(np.ascontiguousarray(rows[:, :view]))[:, 0],
    }


def first_alert(model, flows, rows):
    """The share that alerts, its commonest class, and the flows and seconds up to the first alert."""
    verdicts, times = model.judge(rows), flows.tags["time"]
    if not verdicts.alert.any():
        return 0.0, "-", len(rows), np.inf
    first = int(verdicts.alert.argmax())
    name = model.verdict_names[Counter(verdicts.labels[verdicts.alert]).most_common(1)[0][0]]
    return verdicts.alert.mean(), name, first + 1, (times[: first + 1].max() - times.min()).total_seconds()


def print_rivals(benign, attacks):
    """Thresholds are read off the later benign traffic itself, for every detector alike."""
    print(
        "\nDetector | False alarms | Attacks noticed | Mean share of flows | nidsmith at those false alarms"
    )

    def at(name, rate):
        cut = np.quantile(np.concatenate(benign[name]), 1 - rate, method="higher")
        found = np.array([(scores > cut).mean() for scores in attacks[name]])
        return (np.concatenate(benign[name]) > cut).mean(), (found > 0).mean(), found.mean()

    for name in benign:
        rate = np.concatenate(benign[name]).mean() * 1.01 if name == "TCP and failed" else EQUAL_FALSE_ALARMS
        alarms, noticed, share = at(name, rate)
        print(f"{name} | {alarms:.2%} | {noticed:.0%} | {share:.1%} | {at(OURS, alarms)[2]:.1%}")


def print_hardening(earlier, seeds):
    """The share of hidden episodes that is caught, without and with training on those that got through."""
    baseline, caught = with_features(earlier, TRAFFIC), {False: [], True: []}
    baseline = replace(baseline, tags=baseline.tags.with_columns(pl.col("class").fill_null(baseline.benign)))
    network = Network.of(events_of(earlier))
    for seed in seeds:
        plain = Curriculum.of(network, seed)
        for is_hardened, curriculum in ((False, plain), (True, plain.hardened(network, seed))):
            model = start_unlabelled(baseline, TrainingSettings(seed=seed), curriculum).finish()
            audit = audit_episodes(model, network, seed)
            caught[is_hardened] += [share for cost in audit.costs for share in cost.caught]
        print(f"Seed {seed}:", "; ".join(f"{cost.attack} {cost.in_words}" for cost in audit.costs))
    print(
        f"Hidden episodes caught: {np.mean(caught[False]):.1%}, and {np.mean(caught[True]):.1%} once hardened"
    )


def print_server():
    """The server's log has no labels, but SSH clients with over 100 connections a day guess passwords."""
    first, second = sorted((NETWORKS / "server-archive").iterdir())[:2]
    trained = nidsmith.train(first)
    flows = nidsmith.detect(trained.model, second, all_rows=True).table
    guesses = flows.filter(pl.len().over("src_ip", "dst_port") > 100, dst_port=22)
    shares = guesses.group_by("src_ip").agg(pl.col("alert").mean())["alert"].sort().round(2).to_list()
    own = flows.filter(src_ip=flows["dst_ip"].mode()[0])
    print(f"Server: set aside {trained.screening.suspect_flows:,} of {trained.screening.flows:,} flows.")
    print(f"Next day, busy SSH clients alert at {shares}, and {own['alert'].sum()} of its own {len(own):,}.")


def run(seeds=(0, 1, 2)):
    attacks = {name: viewed(*source) for name, source in ATTACKS.items()}
    slow = {name: slowed(attacks[attack], *pace) for name, (attack, *pace) in SLOWED.items()}
    everyday = [viewed(path) for path in sorted((NETWORKS / "everyday").iterdir())]
    found, benign_scores, attack_scores = {}, {}, {}
    for host, (earlier, later) in hosts().items():
        for seed in seeds:
            result = nidsmith.run(earlier, scratch("no-labels"), seed=seed)
            model = result.model
            print(
                f"{host}, seed {seed}: set aside {result.screening.suspect_flows} of {len(earlier):,} flows"
            )
            quiet = model.encode(later)
            alert = model.judge(quiet).alert
            pairs = later.endpoints.filter(alert).select("src_ip", "dst_ip").n_unique()
            others = np.concatenate([model.judge(model.encode(flows)).alert for flows in everyday])
            print(
                f"  {alert.sum()} false alarms in {len(later):,} later flows "
                f"({alert.mean():.2%}), on {pairs} pairs; {others.sum()} in {len(others)} everyday flows"
            )
            scorers = rivals(model, earlier, seed) if seed == seeds[0] else {}
            for rival, score in scorers.items():
                benign_scores.setdefault(rival, []).append(score(quiet) * 1.0)
            for name, attack in (attacks | slow).items():
                flows, own = mixed_into(later, attack)
                rows = model.encode(flows)[own]
                found.setdefault(name, []).append(first_alert(model, flows.take(own), rows))
                for rival, score in scorers.items() if name in attacks else ():
                    attack_scores.setdefault(rival, []).append(score(rows) * 1.0)

    print("\nAttack | Flows | Class | Alert: mean | Alert: least | First at flow: median, most | Seconds")
    for name, results in found.items():
        shares, classes, firsts, seconds = zip(*results, strict=True)
        print(
            f"{name} | {len((attacks | slow)[name]):,} | {dict(Counter(classes))} | {np.mean(shares):.1%} | "
            f"{min(shares):.1%} | {np.median(firsts):.0f}, {max(firsts)} | {np.median(seconds):.3g}"
        )
    print_rivals(benign_scores, attack_scores)

    earlier, later = hosts()["Ubuntu"]
    dirty = nidsmith.run(mixed_into(earlier, attacks["nmap"])[0], scratch("no-labels"))
    flows, own = mixed_into(later, attacks["nmap"])
    alert = dirty.model.judge(dirty.model.encode(flows))
    print(f"\nWith nmap in training, it lists {[(s.looks_like, s.flows) for s in dirty.screening.suspects]},")
    print(f"and then finds {alert.alert[own].mean():.1%} of it, with {alert.alert[~own].sum()} other alerts.")
    print_hardening(earlier, seeds)
    print_server()
    return []


if __name__ == "__main__":
    run(tuple(map(int, sys.argv[1:])) or (0, 1, 2))
