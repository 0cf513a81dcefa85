"""Audits in words, tables and charts. `after` is the audit of the hardened model, on the same rows."""

from collections.abc import Callable, Mapping
from typing import Any

from nidsmith.phrases import listing
from nidsmith.report.document import Answer, Block, Cell, Lines, Section, Table, Text
from nidsmith.report.wording import percent, percent_with_interval
from nidsmith.robustness.findings import Audit, ClassFindings, RobustRecall

NO_PROOF = "not available"
# A class counts as holding when this share of its rows still raises an alert.
HOLDS = 0.9


def _at_false_alarms(audit: Audit) -> str:
    rate = audit.false_alarm_rate.value
    return f"at {percent(rate)} false alarms" if rate == rate else "with false alarms unmeasured"


def exposed_classes(audit: Audit) -> list[str]:
    """Classes that do not hold under the searches, the worst first."""
    survived = {name: found.survived for name, found in audit.per_class.items()}
    return sorted((name for name in survived if survived[name] < HOLDS), key=survived.__getitem__)


def evasion_answer(before: Audit, after: Audit | None = None) -> Answer:
    text = (
        f"An attacker within the threat model '{before.threat_model.name}' takes detection from "
        f"{percent(before.overall.clean)} to {percent(before.overall.survived)}, {_at_false_alarms(before)}."
    )
    if after:
        text += (
            f" After hardening, {percent(after.overall.survived)} survives fresh searches, "
            f"{_at_false_alarms(after)}."
        )
    last = after or before
    if exposed := [f"{name} ({percent(last.per_class[name].survived)})" for name in exposed_classes(last)]:
        text += f" It holds worst on {listing(exposed, 4)}."
    survives = " \N{RIGHTWARDS ARROW} ".join(
        percent(audit.overall.survived) for audit in (before, after) if audit
    )
    return Answer("How easily is it evaded?", text, f"{survives} still detected")


def proof_answer(audit: Audit) -> Answer:
    question = "What is proved?"
    if audit.overall.proved is None:
        return Answer(
            question, f"A proof is {NO_PROOF}: it needs a nidsmith model with trees, as 'harden' adds."
        )
    by_class = listing(f"{name} {percent(found.proved or 0.0)}" for name, found in audit.per_class.items())
    return Answer(
        question,
        f"{percent(audit.overall.proved)} of these attack rows raise an alert under every change that the "
        f"threat model '{audit.threat_model.name}' allows ({by_class}), {_at_false_alarms(audit)}. "
        f"{audit.assumption} It covers these rows and the saved thresholds only.",
        f"{percent(audit.overall.proved)} of attack flows",
    )


def detection_table(audit: Audit, title: str = "") -> Table:
    def row(name: str, found: RobustRecall) -> list[Cell]:
        proved = NO_PROOF if found.proved is None else found.proved
        return [
            name,
            found.rows,
            found.clean,
            found.survived,
            proved,
            found.called_normal,
            found.evasion_increase_rate,
        ]

    return Table(
        title,
        ["Class", "Rows", "Clean", "Survived", "Proved", "Called normal", "Evasion increase"],
        [*(row(*entry) for entry in audit.per_class.items()), row("All", audit.overall)],
        f"Shares that raise any alert. False alarms: {percent_with_interval(audit.false_alarm_rate)}."
        + ("" if audit.overall.proved is None else f" {audit.assumption}"),
    )


def detection_section(before: Audit, after: Audit | None = None) -> Section:
    tables = [detection_table(before)]
    if after:
        tables = [detection_table(before, "Before hardening"), detection_table(after, "After hardening")]
    threat_model = before.threat_model
    return Section(
        "Evasion", [Text(f"Threat model '{threat_model.name}'. {threat_model.description}".strip()), *tables]
    )


def searches_section(audit: Audit, title: str = "What the searches found") -> Section:
    def leans_on(found: ClassFindings) -> str:
        return ", ".join(f"{name} {share:.0%}" for name, share in list(found.leans_on.items())[:3])

    classes = audit.per_class
    searches = Table(
        "Detection after each search",
        [
            "Class",
            "Borrowed values",
            "GAN",
            "Then guided",
            "Queries",
            "Named right, clean",
            "Named right, searched",
        ],
        [
            [name, *c.by_search.values(), c.queries, c.named_clean, c.named_evaded]
            for name, c in classes.items()
        ],
        _gan_verdict(audit),
    )
    needs = [[name, leans_on(found)] for name, found in classes.items() if found.leans_on]
    note = "The share of evasive rows that raise an alert again if that change alone is undone."
    return Section(
        title, [searches, *([Table("Evasion leans on", ["Class", "Features"], needs, note)] if needs else [])]
    )


def _gan_verdict(audit: Audit) -> str:
    def detected(search: str) -> float:
        return sum(found.by_search[search] * found.rows for found in audit.per_class.values())

    beaten = detected("borrowed") < detected("gan")
    return "Borrowing values from benign rows evaded more than the GAN did." if beaten else ""


def budget_section(before: Audit, after: Audit | None = None) -> Section:
    audits = {"Before hardening": before, "After hardening": after} if after else {"": before}

    def charts(
        x_label: str, curve: Callable[[ClassFindings], Mapping[Any, float]], log_x: bool = False
    ) -> list[Block]:
        return [
            Lines(title, x_label, "Detected", series, log_x)
            for title, audit in audits.items()
            if (
                series := {
                    n: ([*curve(c)], [*curve(c).values()]) for n, c in audit.per_class.items() if curve(c)
                }
            )
        ]

    by_amount = charts(
        "Share of the allowed amounts (free features stay free)", lambda found: found.by_budget
    )
    by_count = charts("Features that the attacker sets", lambda found: found.by_features_set)
    by_queries = charts("Queries for each row", lambda found: found.by_queries, log_x=True)
    return Section("Detection against the attacker's budget", [*(by_amount or by_count), *by_queries])


def proof_section(audit: Audit) -> Section:
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    no_role = "unknown" if audit.threat_model.has_roles else "any"
    for name, found in audit.per_class.items():
        groups.setdefault((found.role or no_role, found.frozen), []).append(name)
    rows = [[", ".join(names), role, ", ".join(frozen) or "none"] for (role, frozen), names in groups.items()]
    note = (
        "An attacker who can change one of these, or exceed the allowed amounts, is outside the threat "
        "model, and no figure here applies. A new threshold voids the figures too."
    )
    return Section(
        "What the figures rest on", [Table("", ["Classes", "Role", "Frozen features"], rows, note)]
    )


def robustness_sections(before: Audit, after: Audit | None = None) -> list[Section]:
    sections = [detection_section(before, after), budget_section(before, after)]
    if after:
        sections += [
            searches_section(before, "Searches before hardening"),
            searches_section(after, "Searches after hardening"),
        ]
    else:
        sections.append(searches_section(before))
    return [*sections, proof_section(after or before)]
