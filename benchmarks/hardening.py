"""What hardening gives: python -m benchmarks.hardening [strict] [corrected] [probes]"""

import gzip
import sys
from collections import defaultdict

import numpy as np

import nidsmith
from benchmarks.harness import DATA, scratch
from nidsmith.schema.threat import Allowance, ThreatModel
from nidsmith.table.splits import split_flows

SEEDS = 3
PORT_WINDOW_AND_HEADER = Allowance(
    free=(
        *("dst_port", "fwd_init_window", "bwd_init_window"),
        *("fwd_header_min", "fwd_header_bytes", "bwd_header_bytes"),
    )
)
PORTS = (22, 53, 80, 443, 445, 3389, 8080, 50000)


def print_figures(title, figures):
    print(f"\n{title}\n\n| Figure | Mean | Each |\n| --- | --- | --- |")
    for name, values in figures.items():
        print(
            f"| {name} | {np.mean(values):.4f} | {', '.join(f'{value:.4f}' for value in values)} |",
            flush=True,
        )


def over_seeds(title, data, more=lambda model, seed: {}, **options):
    """`more` gives further figures of each seed's model."""
    figures = defaultdict(list)
    for seed in range(SEEDS):
        result = nidsmith.run(data, scratch("hardening"), seed=seed, **options)
        found = {}
        for stage, audit in ("before", result.audit_before), ("after", result.audit_after):
            found[f"false alarms {stage}"] = audit.false_alarm_rate.value
            found |= {
                f"{name} {stage}": getattr(audit.overall, name) for name in ("clean", "survived", "proved")
            }
        for name, own in result.audit_after.per_class.items():
            found |= {f"{name} {figure}": getattr(own, figure) for figure in ("clean", "survived", "proved")}
        for name, value in (found | more(result.model, seed)).items():
            figures[name].append(value)
    print_figures(title, figures)


def strict():
    train, test = (DATA / "nsl-kdd" / name for name in ("KDDTrain+.txt", "KDDTest+.txt"))
    over_seeds("KDDTest+, budget 0.01", train, test=test, false_alarms=0.01, threat_model="nsl-kdd-strict")


def corrected():
    flows = nidsmith.read_flows(DATA / "cic-ids2017-corrected")

    def botnet(model, seed):
        """Against two attackers who leave the replies alone."""
        test = split_flows(flows, None, seed).test
        test = test.take(test.is_class("Botnet") | test.is_class(test.benign))
        attackers = {
            "on any port, window and header size": ThreatModel(allow=(PORT_WINDOW_AND_HEADER,)),
            "as a scanner": ThreatModel(allow=model.threat_model.allow, roles={"Botnet": "scanner"}),
        }
        return {
            f"Botnet proved {name}": nidsmith.audit(model, test, threat_model=threat).overall.proved
            for name, threat in attackers.items()
        }

    over_seeds("Corrected CIC-IDS2017, budget 0.004", flows, botnet, false_alarms=0.004)


def probes():
    """The logs are rewritten for each port and read again, so that the context follows."""
    folder = DATA / "networks" / "mixed"
    flows = nidsmith.read_flows(folder)
    logs = {
        path.stem: gzip.decompress(path.read_bytes()).decode().splitlines()
        for path in sorted(folder.iterdir())
    }

    def on_port(port, moved):
        for name, lines in logs.items():
            rows = (line.split("\t") for line in lines)
            rows = ([*row[:5], str(port), *row[6:]] if moved.intersection(row[1:2]) else row for row in rows)
            scratch(name).write_text("".join("\t".join(row) + "\n" for row in rows))
        return list(map(scratch, logs))

    def by_port(model, seed):
        test = split_flows(flows, None, seed).test
        bare = ((test.features["proto"] == "tcp") & (test.features["conn_state"] == "S0")).to_numpy()
        moved = set(test.endpoints["uid"].filter(bare & ~test.is_class(test.benign)))
        shares = {
            f"SYN probes on port {port}": nidsmith.detect(model, on_port(port, moved))
            .table["uid"]
            .is_in(moved)
            .sum()
            / len(moved)
            for port in PORTS
        }
        return shares | {"SYN probes on the worst port": min(shares.values())}

    over_seeds("Two workstation days, budget 0.001", folder, by_port)
    over_seeds("The same without context", folder, by_port, context=False)


if __name__ == "__main__":
    studies = {"strict": strict, "corrected": corrected, "probes": probes}
    for study in sys.argv[1:] or studies:
        studies[study]()
