"""The augmentation paper's report: its answers, and Tables 1 to 4 and 6 to 8."""

from collections.abc import Callable
from itertools import product

from nidsmith.papers.augmentation.preparation import AS_PUBLISHED, BOTNET, HELD_OUT
from nidsmith.papers.augmentation.report_closeness import COLUMNS, closeness_sections
from nidsmith.papers.augmentation.study import AugmentationStudy
from nidsmith.papers.cells import TRIPLE_NOTE, alarms, ranged, seeds_text, triple
from nidsmith.papers.scores import ClassScores, Scores, Spread
from nidsmith.phrases import listing
from nidsmith.report.document import Answer, Block, Cell, Document, Lines, Section, Table, Text
from nidsmith.report.result import Result

_EXTENTS = {"full": "The full CIC-IDS2017", "subset": "A subset of CIC-IDS2017", "other": "Other data"}
_COLUMNS_TEXT = (
    "Its protocol: the GAN learns from all real Botnet rows and is judged on the same rows. Held out: a "
    "fifth of every class, copies included, is set aside before anything is fitted, and all of it is "
    "scored, benign rows too."
)


class AugmentationReproduction(AugmentationStudy, Result):
    def document(self) -> Document:
        return Document(
            "GAN rows for a rare class (Zhao, Fok and Thing)",
            f"{_EXTENTS[self.dataset.extent]}: {self.dataset.source}. {seeds_text(self.settings.seeds)}",
            [_extent_answer(self), _gain_answer(self)],
            [_data(self), _baseline(self), *closeness_sections(self), _multiples(self), _all_classes(self)],
        )


def _extent_answer(result: AugmentationStudy) -> Answer:
    question, classes = "Is this the paper's data?", result.dataset.classes
    if result.dataset.extent == "full":
        return Answer(question, f"Yes: the full dataset, with {sum(classes.values()):,} rows after cleaning.")
    if result.dataset.extent == "other":
        return Answer(
            question, "No: its meter or its classes differ from the paper's, so the figures need not agree."
        )
    benign, full = next(iter(classes.values())), result.published["classes"]
    f1 = result.protocols[AS_PUBLISHED].baseline.classes[BOTNET].f1.mean
    return Answer(
        question,
        f"No, a subset: {benign:,} of its {full['Benign']:,} benign rows and {classes[BOTNET]:,} of its "
        f"{full[BOTNET]:,} Botnet rows. Fewer benign rows can be taken for Botnet, and its baseline F1 is "
        f"{f1:.2f} here against the paper's {result.published['baseline']['scores'][BOTNET][2]:.2f}. The "
        "subset can confirm how close generated rows are, that a detector learns Botnet from them alone, "
        "and how the protocol changes the scores. It cannot confirm the paper's baseline, nor so the size "
        "of its gain.",
    )


def _held_out_arms(result: AugmentationStudy) -> dict[str, Scores]:
    methods = result.protocols[HELD_OUT].methods.items()
    alone = {f"{name} x{m}": each.on_real for name, found in methods for m, each in found.multiples.items()}
    return alone | {f"real + {name} x{m}": each for name, found in methods for m, each in found.added.items()}


def _gain_answer(result: AugmentationStudy) -> Answer:
    held_out = result.protocols[HELD_OUT]
    cells = _held_out_arms(result)

    def compared(figure: Callable[[ClassScores], Spread]) -> str:
        best = max(cells, key=lambda name: figure(cells[name].classes[BOTNET]).mean)
        ours, real = figure(cells[best].classes[BOTNET]), figure(held_out.baseline.classes[BOTNET])
        return (
            f"the real rows give Botnet F1 {real.mean:.2f} ({alarms(held_out.baseline)} false alarms) and "
            f"the best set, {best}, {ours.mean:.2f} ({alarms(cells[best])}): {ours.gain_over(real)}."
        )

    text = f"On held-out rows, {compared(lambda scores: scores.f1)}"
    if result.dataset.extent == "subset":
        text += (
            " With benign rows weighted up to the full dataset's count, "
            f"{compared(lambda scores: scores.f1_at_share)} That figure rests on a few false alarms, and "
            "the best set is picked on the test rows."
        )
    return Answer("Do generated Botnet rows beat the real ones, or add to them?", text)


def _data(result: AugmentationStudy) -> Section:
    dataset, labels, classes = result.dataset, result.published["labels"], result.published["classes"]
    printed = {name: labels.get(name, (None, None)) for name in labels | dataset.labels}
    first = [[name, count, dataset.labels.get(name, 0)] for name, (count, _) in printed.items()]
    second = [[name, group, dataset.grouping.get(name)] for name, (_, group) in printed.items()]
    third = [[name, classes.get(name), dataset.classes.get(name, 0)] for name in classes | dataset.classes]
    dropped = f"{dataset.rows_dropped:,} rows with NaN or Infinity were dropped."
    return Section(
        "The data",
        [
            *map(Text, dataset.notes),
            Table("Table 1. Rows after cleaning", ["Label", "Paper", "Ours"], first, dropped),
            Table("Table 2. Labels grouped into classes", ["Label", "Paper", "Ours"], second),
            Table("Table 3. Rows of each class", ["Class", "Paper", "Ours"], third),
        ],
    )


def _by_class(printed: dict[str, list[float]], *ours: Scores) -> list[list[Cell]]:
    rows: list[list[Cell]] = [
        [name, triple(printed.get(name)), *(triple(scores.classes.get(name)) for scores in ours)]
        for name in dict.fromkeys([*printed, *ours[0].classes])
    ]
    return [*rows, ["False alarms", None, *map(alarms, ours)]]


def _baseline(result: AugmentationStudy) -> Section:
    paper, ours = result.published["baseline"], [protocol.baseline for protocol in result.protocols.values()]
    rows = _by_class(paper["scores"], *ours)
    rows.append(["Accuracy", f"{paper['accuracy']:.4f}", *(f"{scores.accuracy.mean:.4f}" for scores in ours)])
    features = result.protocols[AS_PUBLISHED].features
    return Section(
        "The baseline",
        [
            Text(_COLUMNS_TEXT),
            Table("Table 4. A random forest on real rows", ["Class", *COLUMNS], rows, TRIPLE_NOTE),
            Text(f"The top {len(features)} features by chi-squared: {listing(features, len(features))}."),
        ],
    )


def _multiples(result: AugmentationStudy) -> Section:
    settings, (own, held_out) = result.settings, result.protocols.values()
    sixth, seventh = [], []
    details = [_detail(*arm) for arm in ({"real rows": held_out.baseline} | _held_out_arms(result)).items()]
    for method, multiple in product(settings.methods, settings.multiples):
        name, scored = f"{method} x{multiple}", own.methods[method].multiples[multiple]
        honest = held_out.methods[method].multiples[multiple].on_real
        on_generated, on_real = (
            triple(result.published[table].get(method, {}).get(str(multiple)))
            for table in ("on_generated", "on_real")
        )
        assert scored.on_generated
        sixth.append([name, on_generated, triple(scored.on_generated.classes[BOTNET])])
        seventh.append(
            [name, on_real, triple(scored.on_real.classes[BOTNET]), triple(honest.classes[BOTNET])]
        )
    multiples = sorted(settings.multiples)
    series = {
        method: (multiples, [generated.multiples[each].on_real.classes[BOTNET].f1.mean for each in multiples])
        for method, generated in held_out.methods.items()
    }
    series["real rows"] = multiples, [held_out.baseline.classes[BOTNET].f1.mean] * len(multiples)
    blocks: list[Block] = [
        Table(
            "Table 6. Botnet, scored on generated rows",
            ["Generated rows", *COLUMNS[:2]],
            sixth,
            f"{TRIPLE_NOTE} Scores on generated rows say nothing of detection.",
        ),
        Table(
            "Table 7. Botnet, scored on real rows",
            ["Generated rows", *COLUMNS],
            seventh,
            "Under the paper's protocol the test rows are all Botnet, so precision cannot be below 1.",
        ),
        Table(
            "Botnet on held-out rows, with its cost",
            [
                "Trained on",
                "Recall",
                "F1",
                "Benign called Botnet",
                "False alarms",
                "F1 at full benign weight",
            ],
            details,
            f"Of about {held_out.baseline.benign_rows:,} benign test rows. The last column weights them up "
            "to the full dataset's count.",
        ),
        Lines("Botnet on held-out rows", "Generated rows for each real one", "F1", series),
    ]
    return Section("Generated rows in place of the real Botnet rows, or beside them", blocks)


def _detail(name: str, scores: Scores) -> list[Cell]:
    botnet = scores.classes[BOTNET]
    return [
        name,
        botnet.recall.mean,
        ranged(botnet.f1),
        f"{botnet.false_alarms.mean:.1f}",
        alarms(scores),
        ranged(botnet.f1_at_share),
    ]


def _all_classes(result: AugmentationStudy) -> Section:
    settings, paper = result.settings, result.published["all_classes"]
    method = paper["method"] if paper["method"] in settings.methods else settings.methods[0]
    multiple = paper["multiple"] if paper["multiple"] in settings.multiples else max(settings.multiples)
    printed = paper["scores"] if (method, multiple) == (paper["method"], paper["multiple"]) else {}
    own, held_out = (protocol.methods[method].multiples[multiple] for protocol in result.protocols.values())
    assert own.on_generated
    table = Table(
        f"Table 8. All classes, with {method} x{multiple}",
        ["Class", *COLUMNS],
        _by_class(printed, own.on_generated, held_out.on_real),
        f"{TRIPLE_NOTE} In the first two columns, the Botnet line repeats Table 6.",
    )
    return Section("The other classes", [table])
