"""A table's classes, faults and leaks as report blocks."""

from collections.abc import Sequence

from nidsmith.evaluation.health import Health
from nidsmith.evaluation.leaks import Leak
from nidsmith.phrases import listing
from nidsmith.report.document import Block, Table, Text
from nidsmith.report.wording import percent


def class_blocks(health: Health) -> list[Block]:
    rows = [
        (name, count, percent(count / health.rows), listing(health.labels[name], most=6))
        for name, count in health.classes.items()
    ]
    blocks: list[Block] = [Table("", ("Class", "Rows", "Share", "Labels in the file"), rows)] if rows else []
    if health.unlabelled:
        blocks.append(
            Text(f"{health.unlabelled:,} of {health.rows:,} rows have no label or only a placeholder.")
        )
    return blocks


def fault_blocks(health: Health) -> list[Block]:
    share = percent(health.duplicates / health.rows)
    blocks: list[Block] = [
        Text(f"Duplicates: {health.duplicates:,} rows ({share}) repeat the features of an earlier row."),
        Text(
            f"Conflicting labels: {health.conflicts:,} rows have a twin of another class.",
            warning=health.conflicts > 0,
        ),
    ]
    if health.constant_features:
        blocks.append(Text(f"Constant features: {listing(health.constant_features, most=12)}."))
    if not health.bad_values:
        return [*blocks, Text("Bad values: none.")]
    rows = [(bad.column, bad.missing, bad.infinite, bad.out_of_range) for bad in health.bad_values]
    headings = ("Feature", "Empty or NaN", "Infinite", "Out of range")
    return [*blocks, Table("Bad values", headings, rows, "Rows with such values are kept and scored.")]


def leak_blocks(leaks: Sequence[Leak]) -> list[Block]:
    if not leaks:
        return [Text("No single column was found to tell attacks from benign rows.")]
    rows = [
        (
            leak.column,
            "yes" if leak.role == "feature" else "no",
            percent(leak.detection_rate),
            percent(leak.false_alarm_rate),
        )
        for leak in leaks
    ]
    note = (
        "Each column alone, on held-out rows. If a feature here reflects how the data was collected "
        'rather than the attacks, give it the role "ignored" in a schema file.'
    )
    return [
        Table(
            "Telltale columns",
            ("Column", "Used as a feature", "Attacks detected", "False alarms"),
            rows,
            note,
        )
    ]
