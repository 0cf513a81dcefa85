"""The evasion paper's Tables 12 to 25, and the two proposals that it does not measure."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from nidsmith.papers.cells import alarms, ranged
from nidsmith.papers.evasion.preparation import CLASSES, RARE
from nidsmith.papers.evasion.rare_classes import ADDED_ROWS, FALSE_ALARMS, NOTHING, WEIGHTS
from nidsmith.papers.evasion.rounds import BORROWED, FRESH, ORIGINAL, PLAIN, REPLAYED, SATURATED
from nidsmith.papers.evasion.settings import DETECTORS
from nidsmith.papers.evasion.study import EvasionStudy
from nidsmith.papers.scores import Scores
from nidsmith.report.document import Bars, Block, Cell, Section, Table, Text
from nidsmith.report.wording import percent

_TRAFFIC = {"sgd": "SGD"} | {each: each.title() for each in (ORIGINAL, "adam", BORROWED, SATURATED)}
_SIMPLE = (NOTHING, WEIGHTS, "oversample", "smote")


def attack_section(result: EvasionStudy, attack: str) -> Section:
    paper = result.published["attacks"].get(attack, {"detectors": {}})
    blocks: list[Block] = (
        [] if paper["detectors"] else [Text("The paper ran this attack but prints no figures.")]
    )
    for kind in result.settings.detectors:
        blocks += _detector_tables(result, attack, kind, paper["detectors"].get(kind))
    blocks += [_summary(result, attack, paper), *_charts(result, attack, paper)]
    return Section(f"{attack} against each detector", blocks)


def _detector_tables(result: EvasionStudy, attack: str, kind: str, paper: Any) -> list[Table]:
    counts: list[list[Cell]] = []
    rates: list[list[Cell]] = []
    for traffic in (ORIGINAL, *result.settings.optimizers, BORROWED, SATURATED):
        name = _TRAFFIC[traffic]
        if paper and traffic in paper["called"]:
            counts.append([name, "Paper", *paper["called"][traffic]])
            rates.append([name, "Paper", *paper["rates"][traffic], None])
        for test in result.tests:
            ours = result.evasion(kind, attack, traffic, test)
            figures = map(ranged, (ours.detection_rate, ours.evasion_increase, ours.called_normal))
            counts.append([name, test, *map(round, ours.called)])
            rates.append([name, test, *figures, alarms(result.detectors[kind][test])])
    first, second = (f"Table {paper['table'] + index}. " if paper else "" for index in (0, 1))
    title, remark = DETECTORS[kind], paper.get("remark", "") if paper else ""
    return [
        Table(
            f"{first}What the {title} calls {attack} rows", ["Traffic", "Source", *CLASSES], counts, remark
        ),
        Table(
            f"{second}Rates of the {title} on {attack}",
            ["Traffic", "Source", "DR", "EIR", "Called normal", "False alarms"],
            rates,
        ),
    ]


def _summary(result: EvasionStudy, attack: str, paper: Any) -> Table:
    optimizers = result.settings.optimizers
    rows: list[list[Cell]] = []
    for kind in result.settings.detectors:
        if printed := paper["detectors"].get(kind):
            figures = [rate for optimizer in optimizers for rate in printed["rates"][optimizer][:2]]
            rows.append([DETECTORS[kind], "Paper", paper["original"][kind], *figures, None])
        for test in result.tests:
            original, *changed = (
                result.evasion(kind, attack, each, test) for each in (ORIGINAL, *optimizers)
            )
            figures = [rate.mean for each in changed for rate in (each.detection_rate, each.evasion_increase)]
            false_alarms = alarms(result.detectors[kind][test])
            rows.append([DETECTORS[kind], test, original.detection_rate.mean, *figures, false_alarms])
    headings = [f"{_TRAFFIC[optimizer]} {rate}" for optimizer in optimizers for rate in ("DR", "EIR")]
    number = f"Table {paper['table']}. " if "table" in paper else ""
    return Table(
        f"{number}{attack} in sum", ["Detector", "Source", "Original DR", *headings, "False alarms"], rows
    )


def _charts(result: EvasionStudy, attack: str, paper: Any) -> Iterator[Bars]:
    kinds, traffic = result.settings.detectors, (ORIGINAL, *result.settings.optimizers)
    title = f"Figure {paper['figure']}. {attack}" if "figure" in paper else attack
    if printed := {DETECTORS[kind]: paper["detectors"][kind] for kind in kinds if kind in paper["detectors"]}:
        series = {_TRAFFIC[each]: [row["rates"][each][0] for row in printed.values()] for each in traffic}
        yield Bars(f"{title} in the paper", "Detection rate", list(printed), series, most=1)
    for test in result.tests:
        series = {
            _TRAFFIC[each]: [result.evasion(kind, attack, each, test).detection_rate.mean for kind in kinds]
            for each in traffic
        }
        yield Bars(
            f"{title} in {test}", "Detection rate", [DETECTORS[kind] for kind in kinds], series, most=1
        )


def retraining_section(result: EvasionStudy) -> Section:
    settings, gans = result.settings, ("GAN before", "Old GAN", "Fresh GAN")
    blocks: list[Block] = [
        Text(
            "Each detector is fitted again on its half and on the attack rows of the GAN's half, as its "
            "generators change them. The old GAN made those rows; a fresh GAN is trained against the "
            "retrained detector."
        )
    ]
    for test in result.tests:
        rows: list[list[Cell]] = []
        for kind, attack in product(settings.detectors, settings.attacks):
            clean = (
                result.evasion(kind, attack, ORIGINAL, test, s).called_normal.mean for s in (PLAIN, FRESH)
            )
            before, old, fresh = (result.strongest(kind, attack, test, s) for s in (PLAIN, REPLAYED, FRESH))
            rows.append(
                [
                    DETECTORS[kind],
                    attack,
                    " to ".join(f"{share:.2f}" for share in clean),
                    before.mean,
                    old.mean,
                    ranged(fresh),
                    result.evasion(kind, attack, BORROWED, test, FRESH).called_normal.mean,
                    f"{alarms(result.detectors[kind][test])} to {alarms(result.retrained[kind][test])}",
                ]
            )
        headings = ["Detector", "Attack", "Original", *gans, "Borrowed", "False alarms"]
        note = "GANs: the stronger optimizer. Pairs are before and after retraining."
        blocks.append(Table(f"Share of attack rows in {test} called normal", headings, rows, note))
    return Section("Retraining on adversarial rows", blocks)


def rare_section(result: EvasionStudy) -> Section:
    blocks: list[Block] = [
        Text(
            f"Each remedy gives a forest of 100 trees {ADDED_ROWS:,} more rows, or as much weight, for each "
            "of R2L and U2R. A remedy can win by merely alerting more, so the second table compares them "
            f"at thresholds set for {percent(FALSE_ALARMS)} false alarms on the GAN's half."
        )
    ]
    headings = [
        "Remedy",
        *(f"{name} {figure}" for name in RARE for figure in ("DR", "alerts")),
        "False alarms",
    ]
    for test in result.tests:
        likeliest = {name: remedy.likeliest[test] for name, remedy in result.rare_classes.items()}
        at_budget = {name: remedy.at_budget[test] for name, remedy in result.rare_classes.items()}
        for rule, found in (("by the likeliest class", likeliest), ("at the threshold", at_budget)):
            rows = []
            for remedy, scores in found.items():
                figures = [
                    f for name in RARE for f in (scores.classes[name].recall, scores.classes[name].detected)
                ]
                rows.append([remedy, *map(ranged, figures), alarms(scores)])
            blocks.append(Table(f"{test}, {rule}", headings, rows))
        blocks += [_verdict(name, test, at_budget) for name in RARE]
    return Section("Generated rows for R2L and U2R", blocks)


def _verdict(name: str, test: str, found: dict[str, Scores]) -> Text:
    alerts = {remedy: scores.classes[name].detected for remedy, scores in found.items()}
    ranked = sorted(alerts, key=lambda remedy: -alerts[remedy].mean)
    simple, generator = (next(each for each in ranked if (each in _SIMPLE) == side) for side in (True, False))
    verdict = f"{alerts[generator].gain_over(alerts[simple])} over the simple choices"
    figures = (
        f"{percent(alerts[each].mean)} with {each} ({alarms(found[each])} false alarms)"
        for each in (generator, simple)
    )
    return Text(f"{name} rows in {test} that alert at the threshold: {', '.join(figures)}; {verdict}.")
