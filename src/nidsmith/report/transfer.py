"""What was learnt from where, which features were set aside, and what each step gained."""

import math

from nidsmith.evaluation.transfer import Transfer
from nidsmith.report.document import Block, Cell, Section, Table, Text
from nidsmith.report.wording import percent, percent_with_interval


def transfer_section(transfer: Transfer, with_features: bool = True) -> Section:
    blocks: list[Block] = [_sources(transfer)]
    if not math.isnan(transfer.lab_false_alarms.value):
        blocks.append(
            Text(
                f"{percent_with_interval(transfer.lab_false_alarms)} of the lab's held-out benign rows "
                "raise an alert. A model that took the lab itself for the attack would alert on most."
            )
        )
    if transfer.steps:
        blocks.append(_steps(transfer))
    if transfer.portable and with_features:
        blocks.append(_features(transfer))
    return Section("Other networks", blocks)


def _sources(transfer: Transfer) -> Table:
    sets = "what is benign, and the thresholds"
    rows: list[list[Cell]] = [
        ["The lab's attacks", transfer.lab_attack_rows, "what each tool does"],
        [
            "The lab's benign rows",
            transfer.lab_benign_rows,
            "what is benign" if transfer.network_rows else sets,
        ],
    ]
    if transfer.network_rows:
        rows.append(["Your network, taken as benign", transfer.network_rows, sets])
    if transfer.shift != "none":
        rows.append([f"Shifted rows ({transfer.shift})", None, "how both look on other networks"])
    note = "" if transfer.network_rows else "To fit the model to your own traffic, give it as --network."
    return Table("What was learnt from where", ["Source", "Rows", "Taught"], rows, note)


def _steps(transfer: Transfer) -> Table:
    return Table(
        "The gain of each step",
        ["Step", "False alarms", "Test attacks found", "Shifted test attacks found"],
        [
            [
                step.name,
                percent_with_interval(step.false_alarms),
                percent(step.detected),
                percent(step.shifted_detected),
            ]
            for step in transfer.steps
        ],
        "Each line is one head with the whole budget, fitted on three quarters of the rows. Detection is the "
        "mean over attack labels. Shifted attacks are made up, and favour the head that was fitted on their "
        "like: only real attacks from another network, given as --test, show the true gain.",
    )


def _features(transfer: Transfer) -> Table:
    reasons = {
        reason: [name for name, own in transfer.set_aside.items() if own == reason]
        for reason in transfer.set_aside.values()
    }
    return Table(
        "What the travelling head reads",
        ["Features", "Read", "Why"],
        [
            [", ".join(transfer.portable), "yes", "set mostly by the tool, and shifted where they are not"],
            *([", ".join(names), "no", reason] for reason, names in reasons.items()),
        ],
        "The main head reads every feature, which pays only on the network where the attacks were recorded.",
    )
