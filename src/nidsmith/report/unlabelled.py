"""Training without labels, in words and tables. What is measured on made-up episodes always says so."""

import math
from collections.abc import Iterator

from nidsmith.evaluation.scorecard import Scorecard
from nidsmith.evaluation.suspects import Screening
from nidsmith.phrases import duration, listing
from nidsmith.report.document import Answer, Cell, Section, Table, Text
from nidsmith.report.scores import catches_answer
from nidsmith.report.wording import percent, percent_with_interval
from nidsmith.robustness.episodes import CAUGHT, EpisodeAudit

_BRIEF_RUNS = 8
_DAY_SECONDS = 86_400
_SHORT_DAYS = 0.25


def answers(screening: Screening, audit: EpisodeAudit, card: Scorecard) -> list[Answer]:
    has_attacks = card.metrics.benign_rows < card.metrics.rows
    return [
        baseline_answer(screening),
        _false_alarms_answer(screening, card),
        catches_answer(card) if has_attacks else made_up_answer(audit),
        cost_answer(audit),
    ]


def next_steps(screening: Screening) -> Iterator[str]:
    if screening.suspects:
        yield "Look into the flows that were set aside. Name the harmless ones with --ignore, and run again."
    if screening.days < 1:
        yield "Train on a day or more when you can, so that the model knows the network at every hour."
    yield "Run the model on new traffic with 'nidsmith detect --group'."


def baseline_answer(screening: Screening) -> Answer:
    text = (
        f"The {screening.flows:,} flows, of {duration(screening.days * _DAY_SECONDS)}, were taken as mostly "
        "benign. "
    )
    if not screening.suspects:
        text += "None looks like an attack. One that went on all the time may have been taken for a habit."
        return Answer("What is in this traffic?", text, "Nothing set aside")
    largest = listing(
        (f"{run.looks_like} from {run.source} ({run.flows:,} flows)" for run in screening.suspects[:3]), 3
    )
    text += f"{screening.suspect_flows:,} already look like attacks, and were left out. The most: {largest}."
    return Answer("What is in this traffic?", text, f"{screening.suspect_flows:,} flows set aside")


def _false_alarms_answer(screening: Screening, card: Scorecard) -> Answer:
    metrics, daily = card.metrics, screening.false_alarms_per_day
    text = (
        f"{metrics.false_alarms:,} of {metrics.benign_rows:,} real flows that training never saw raise an "
        f"alert: {percent_with_interval(metrics.false_alarm_rate)}, where you asked for "
        f"{percent(card.requested_false_alarms)}."
    )
    if math.isnan(daily.value):
        return Answer("How many false alarms?", text, percent(metrics.false_alarm_rate.value))
    text += f" At this traffic's pace, that is {daily.low:,.0f} to {daily.high:,.0f} flows a day"
    text += ", though it is too short to stand for a day." if screening.days < _SHORT_DAYS else "."
    if screening.suspect_flows:
        more = screening.suspect_flows / screening.days
        text += f" If the flows that were set aside are harmless, they add up to {more:,.0f} a day."
    return Answer("How many false alarms?", text, f"{daily.value:,.0f} a day")


def made_up_answer(audit: EpisodeAudit) -> Answer:
    rates = listing(f"{name} {percent(found.noticed.value)}" for name, found in audit.made_up.items())
    return Answer(
        "What does it catch and miss?",
        f"Detection of real attacks is not measured: that takes labelled ones. Of new made-up episodes, it "
        f"notices {rates}, and {percent(audit.look_alikes.noticed.value)} of the harmless look-alikes. It "
        "does not see an attack that takes one ordinary connection.",
        "Made-up episodes only",
    )


def cost_answer(audit: EpisodeAudit) -> Answer:
    slower = (f"{cost.what} is {cost.in_words}." for cost in audit.costs if cost.tactic == "slow down")
    return Answer("What does it take to evade it?", f"On made-up episodes: {' '.join(slower)}")


def suspects_sections(screening: Screening | None, brief: bool = False) -> list[Section]:
    if screening is None or not screening.suspects:
        return []
    runs = screening.suspects[:_BRIEF_RUNS] if brief else screening.suspects
    headings = ["Looks like", "Source", "Flows", "Hosts", "Ports", "Most to", "First", "Last"]
    width = len(headings) - brief
    rows: list[list[Cell]] = [[*vars(run).values()][:width] for run in runs]
    unlisted = screening.suspect_flows - sum(run.flows for run in runs)
    note = f"Smaller runs hold {unlisted:,} more flows. " * (unlisted > 0) + "Times are in UTC."
    return [Section("Left out of the baseline", [Table("", headings[:width], rows, note)])]


def episode_sections(audit: EpisodeAudit | None, before: EpisodeAudit | None = None) -> list[Section]:
    if audit is None:
        return []
    found = audit.made_up | {"Harmless look-alikes": audit.look_alikes}
    detection = Table(
        "",
        ["Made-up episodes", "Number", "Raise an alert", "Flows until then (median)"],
        [
            [name, row.episodes, percent_with_interval(row.noticed), _whole(row.flows_until_alert)]
            for name, row in found.items()
        ],
    )
    caveat = "These are new episodes of the kinds that the model learnt from. Real attacks may fare worse."
    audits = {"Before, it was": before, "Now it is": audit} if before else {"It is": audit}
    costs = Table(
        "",
        ["Attack", "The attacker tries to", *audits],
        [
            [cost.what, cost.tactic, *(each.costs[k].in_words for each in audits.values())]
            for k, cost in enumerate(audit.costs)
        ],
        f"Caught: at least {CAUGHT:.0%} of made-up episodes raise an alert. Each change is tried alone, "
        "against a destination that is new to the network. Nothing here is proved.",
    )
    return [
        Section("Detection of made-up episodes", [Text(caveat, warning=True), detection]),
        Section("The cost of evasion", [costs]),
    ]


def _whole(number: float) -> int | None:
    return None if math.isnan(number) else round(number)
