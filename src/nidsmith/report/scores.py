"""A Scorecard in words, tables and charts."""

import math

from nidsmith.evaluation.curves import ALL_ATTACKS
from nidsmith.evaluation.metrics import Metrics
from nidsmith.evaluation.scorecard import Scorecard
from nidsmith.phrases import listing
from nidsmith.report.document import Answer, Block, Cell, Lines, Section, Table, Text
from nidsmith.report.wording import percent, percent_with_interval, with_interval

# A class counts as caught when this share of its rows raises an alert.
CAUGHT = 0.9
FEW_ROWS = 30


def weak_classes(metrics: Metrics) -> list[str]:
    """Attack classes that are not caught, the worst first."""
    rates = {name: row.detected.value for name, row in metrics.per_class.items() if name != metrics.names[0]}
    return sorted((name for name in rates if rates[name] < CAUGHT), key=rates.__getitem__)


def catches_answer(card: Scorecard) -> Answer:
    metrics, question = card.metrics, "What does it catch and miss?"
    if metrics.benign_rows == metrics.rows:
        return Answer(question, "Not measured: the test rows hold no attacks.")

    def with_rate(name: str) -> str:
        row = metrics.per_class[name]
        few = f" of only {row.support}" if row.support < FEW_ROWS else ""
        return f"{name} ({percent(row.detected.value)}{few})"

    weak = weak_classes(metrics)
    caught = [name for name in metrics.per_class if name not in (*weak, metrics.names[0])]
    at = f"{percent(metrics.false_alarm_rate.value)}" if metrics.benign_rows else "an unmeasured rate of"
    text = f"It alerts on {percent(metrics.detection_rate.value)} of attack flows, at {at} false alarms."
    if caught:
        text += f" It catches {listing(map(with_rate, caught))}."
    if weak:
        text += f" It catches less of {listing(map(with_rate, weak))}."
    if card.overlap:
        text += f" {percent(card.overlap.share)} of the test rows also occur in training"
        rest = card.overlap.metrics_without
        if rest.rows:
            text += (
                f"; the others give {percent(rest.detection_rate.value)} at "
                f"{percent(rest.false_alarm_rate.value)}"
            )
        text += "."
    return Answer(question, text, f"{percent(metrics.detection_rate.value)} of attack flows")


def false_alarms_answer(card: Scorecard) -> Answer:
    metrics, question = card.metrics, "How many false alarms?"
    if not metrics.benign_rows:
        return Answer(question, "Not measured: the test rows hold no benign flows.")
    per_million = metrics.false_alarms_per_million
    text = (
        f"{per_million.value:,.0f} per million benign flows (95% interval {per_million.low:,.0f} to "
        f"{per_million.high:,.0f}; {metrics.false_alarms:,} of {metrics.benign_rows:,} rows)."
    )
    if not math.isnan(asked := card.requested_false_alarms):
        measured = percent(metrics.false_alarm_rate.value)
        text += f" You asked for {percent(asked)}, and {measured} was measured."
    if card.over_budget:
        text += " The benign test rows differ from those in training."
    if metrics.detection_rate.value > 0:
        text += (
            f" If {percent(metrics.benign_share)} of your traffic is benign, "
            f"{percent_with_interval(metrics.precision_at_share)} of alerts are real."
        )
    return Answer(question, text, f"{per_million.value:,.0f} per million")


def overall_table(columns: dict[str, Metrics]) -> Table:
    share = percent(next(iter(columns.values())).benign_share)
    figures = {
        "Rows": lambda m: m.rows,
        "Detection rate": lambda m: percent_with_interval(m.detection_rate),
        "False-alarm rate": lambda m: percent_with_interval(m.false_alarm_rate),
        "Binary accuracy": lambda m: with_interval(m.binary_accuracy),
        "Accuracy by class": lambda m: with_interval(m.accuracy),
        "Macro-F1": lambda m: with_interval(m.macro_f1),
        f"Precision at {share} benign": lambda m: with_interval(m.precision_at_share),
        "Area under the ROC curve": lambda m: m.roc_auc,
        "Area under the precision-recall curve": lambda m: m.pr_auc,
    }
    rows = [[name, *map(figure, columns.values())] for name, figure in figures.items()]
    return Table("", ["", *columns], rows, "In brackets: 95% intervals.")


def class_tables(metrics: Metrics) -> list[Table]:
    share = percent(metrics.benign_share)
    plain: list[list[Cell]] = [
        [name, row.support, *map(with_interval, (row.precision, row.recall, row.f1))]
        for name, row in metrics.per_class.items()
    ]
    as_alerts: list[list[Cell]] = [
        [name, with_interval(row.detected), row.false_alarms, row.precision_at_share, row.f1_at_share]
        for name, row in metrics.per_class.items()
        if name != metrics.names[0]
    ]
    return [
        Table("By class", ["Class", "Support", "Precision", "Recall", "F1"], plain),
        Table(
            f"As alerts, in traffic that is {share} benign",
            ["Class", "Detected", "False alarms", "Precision", "F1"],
            as_alerts,
            "Detected: raises an alert of any class. False alarms: benign test rows given this class.",
        ),
    ]


def scores_section(card: Scorecard, others: dict[str, Metrics] | None = None) -> Section:
    columns = {"All test rows": card.metrics}
    blocks: list[Block] = []
    if card.overlap:
        text = (
            f"{card.overlap.rows:,} of {card.metrics.rows:,} test rows ({percent(card.overlap.share)}) also "
            "occur in training. Scores on them show memory, not detection."
        )
        blocks.append(Text(text, warning=True))
        columns["Not in training"] = card.overlap.metrics_without
    return Section("Scores", [*blocks, overall_table(columns | (others or {})), *class_tables(card.metrics)])


def confusion_section(card: Scorecard) -> Section:
    metrics = card.metrics
    named = zip(metrics.names, metrics.confusion, strict=True)
    rows: list[list[Cell]] = [[name, *row] for name, row in named if any(row)]
    blocks = [Table("", ["True class", *metrics.names], rows, "Columns: what the detector called the rows.")]
    if card.detected_by_label:
        labels = [[label, percent_with_interval(rate)] for label, rate in card.detected_by_label.items()]
        note = f"At {percent(metrics.false_alarm_rate.value)} false alarms."
        blocks.append(Table("Detection by the file's own labels", ["Label", "Detected"], labels, note))
    return Section("Confusion matrix", blocks)


def curve_section(card: Scorecard) -> Section:
    curve, metrics, title = card.curve, card.metrics, "Detection against false alarms"
    if not curve.detection_rates:
        return Section(title, [])
    rates, precisions = curve.detection_rates, curve.precisions
    if len(rates) > 1:
        rates = {ALL_ATTACKS: curve.overall_detection_rates, **rates}
        precisions = {ALL_ATTACKS: curve.overall_precisions, **precisions}
    # A logarithmic axis has no place for a rate of 0.
    first = curve.false_alarm_rates.count(0.0)
    roc = {name: (curve.false_alarm_rates[first:], found[first:]) for name, found in rates.items()}
    areas = Table(
        "Areas under the curves",
        ["Class", "ROC", "Precision-recall"],
        [
            [name, metrics.per_class[name].roc_auc, metrics.per_class[name].pr_auc]
            for name in curve.precisions
        ],
        "Each class against the benign rows. Precision goes by the test rows' own share of attacks.",
    )
    precision_recall = {name: (found, precisions[name]) for name, found in rates.items()}
    charts = [
        Lines("ROC curve, on the test rows", "False-alarm rate", "Detected", roc, True),
        Lines("Precision-recall curve", "Detected", "Precision", precision_recall),
    ]
    return Section(title, [*charts, areas])
