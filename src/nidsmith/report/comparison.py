"""A comparison of methods in words, tables and charts."""

import math
from collections.abc import Sequence
from typing import Any

from nidsmith.evaluation.confidence import Estimate
from nidsmith.evaluation.paired import MethodScores, PairedDifference
from nidsmith.report.document import Answer, Bars, Block, Cell, Lines, Section, Table
from nidsmith.report.wording import percent

TITLES = {
    "detection_rate": "Detected",
    "false_alarm_rate": "False alarms",
    "macro_f1": "Macro-F1",
    "rare_f1": "F1 of rare classes",
    "roc_auc": "ROC area",
    "pr_auc": "PR area",
}
# The bars of a chart stay readable up to so many methods.
_MAX_BARS = 40
_PAIRED = ("detection_rate", "false_alarm_rate", "macro_f1", "rare_f1")


def _varying(methods: Sequence[MethodScores]) -> list[str]:
    names = [name for name in methods[0].options if len({method.options[name] for method in methods}) > 1]
    return names or ["detector"]


def _name(options: dict[str, Any], shown: Sequence[str]) -> str:
    def word(option: str, value: Any) -> str:
        if option == "amount":
            return f"x{value}" if value != "auto" else "validated"
        return str(value) if option in ("detector", "augment") else f"{option}={value}"

    return ", ".join(word(name, options[name]) for name in shown if options[name] is not None) or "as it is"


def _cell(figure: str, estimate: Estimate, sign: str = "") -> Cell:
    if math.isnan(estimate.value):
        return None
    scale, unit = (100, "%") if figure == "false_alarm_rate" else (1, "")
    half = (
        ""
        if math.isnan(estimate.high)
        else f" \N{PLUS-MINUS SIGN}{scale * (estimate.high - estimate.value):.3f}"
    )
    return f"{scale * estimate.value:{sign}.3f}{half}{unit}"


def _measured(methods: Sequence[MethodScores]) -> list[str]:
    """An attack that training never saw cannot be named, so F1 says nothing there."""
    unseen = all(method.options["leave_out"] for method in methods)
    known = (name for name in TITLES if any(not math.isnan(method.figures[name].value) for method in methods))
    return [name for name in known if not (unseen and name.endswith("f1"))]


def comparison_answers(
    methods: Sequence[MethodScores], differences: Sequence[PairedDifference]
) -> list[Answer]:
    shown, figure = _varying(methods), "macro_f1" if "macro_f1" in _measured(methods) else "detection_rate"
    best = max(methods, key=lambda method: method.figures[figure].value)
    rates = (percent(best.figures[name].value) for name in ("detection_rate", "false_alarm_rate"))
    text = "{} has the highest mean {}, {:.3f}, and detects {} of attack flows at {} false alarms.".format(
        repr(_name(best.options, shown)),
        TITLES[figure].replace("Detected", "detection rate"),
        best.figures[figure].value,
        *rates,
    )
    answers = [Answer("Which method did best?", text, _name(best.options, shown))]
    if differences:
        gains = [each.figures[figure] for each in differences]
        better, worse = sum(gain.low > 0 for gain in gains), sum(gain.high < 0 for gain in gains)
        text = (
            f"Of {len(gains)} paired differences in that figure, {better} are above zero and {worse} below "
            "at 95%. One in twenty would be by chance."
            if best.seeds > 1
            else "One seed gives no interval. Give seed a list, such as [0, 1, 2, 3, 4]."
        )
        answers.append(Answer("Are the differences more than chance?", text))
    return answers


def comparison_sections(
    methods: Sequence[MethodScores], differences: Sequence[PairedDifference]
) -> list[Section]:
    shown, figures = _varying(methods), _measured(methods)
    names = [_name(method.options, shown) for method in methods]
    rows = [
        [name, *(_cell(figure, method.figures[figure]) for figure in figures)]
        for name, method in zip(names, methods, strict=True)
    ]
    note = (
        "Means over seeds, with 95% intervals. Each threshold was set on training rows, and all figures are "
        "from test rows. Seeds divide the same table, so the intervals say nothing of other networks."
    )
    blocks: list[Block] = [Table("", ["Method", *map(TITLES.__getitem__, figures)], rows, note)]
    blocks += [_bars(methods[:_MAX_BARS], shown, figure) for figure in figures if figure in _PAIRED]
    if len({method.options["amount"] for method in methods} - {None, "auto"}) > 1:
        blocks.append(_by_amount(methods, shown, "rare_f1" if "rare_f1" in figures else figures[0]))
    paired = [figure for figure in figures if figure in _PAIRED]
    tables = [
        Table(
            f"Against {option} = {against}",
            ["Method", *map(TITLES.__getitem__, paired)],
            [
                [_name(each.options, shown), *(_cell(figure, each.figures[figure], "+") for figure in paired)]
                for each in differences
                if each.option == option
            ],
            "The gain on the same rows, with all else equal. An interval that includes zero may be chance.",
        )
        for option, against in {each.option: each.against for each in differences}.items()
    ]
    return [Section("Methods", blocks), Section("Paired differences", tables)]


def _bars(methods: Sequence[MethodScores], shown: list[str], figure: str) -> Bars:
    """Grouped by the first option that varies."""
    values = {
        (_name(method.options, shown[:1]), _name(method.options, shown[1:])): method.figures[figure].value
        for method in methods
    }
    groups, kinds = (list(dict.fromkeys(side)) for side in zip(*values, strict=True))
    series = {kind: [values.get((group, kind), math.nan) for group in groups] for kind in kinds}
    return Bars(TITLES[figure], "Mean over seeds", groups, series)


def _by_amount(methods: Sequence[MethodScores], shown: list[str], figure: str) -> Lines:
    points: dict[str, list[tuple[float, float]]] = {}
    for method in methods:
        if (amount := method.options["amount"]) not in (None, "auto"):
            name = _name(method.options | {"amount": None}, shown)
            points.setdefault(name, []).append((float(amount), method.figures[figure].value))
    series = {
        name: ([x for x, _ in sorted(own)], [y for _, y in sorted(own)]) for name, own in points.items()
    }
    return Lines("By amount", "Synthetic rows for each real one", TITLES[figure], series, log_x=True)
