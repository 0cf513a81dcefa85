"""The evasion paper's report: its answers, preprocessing and Tables 1 to 10."""

from nidsmith.papers.cells import TRIPLE_NOTE, alarms, seeds_text, triple
from nidsmith.papers.evasion.preparation import CLASSES, CORRELATION_LIMIT, DETECTOR_HALF
from nidsmith.papers.evasion.report_attacks import attack_section, rare_section, retraining_section
from nidsmith.papers.evasion.rounds import FRESH, PLAIN, REPLAYED
from nidsmith.papers.evasion.settings import DETECTORS
from nidsmith.papers.evasion.study import EvasionStudy
from nidsmith.papers.finding import OWN_TEST
from nidsmith.phrases import listing
from nidsmith.report.document import Answer, Bars, Block, Cell, Document, HeatMap, Section, Table, Text
from nidsmith.report.result import Result
from nidsmith.report.wording import percent


class EvasionReproduction(EvasionStudy, Result):
    def document(self) -> Document:
        attacks = (attack_section(self, attack) for attack in self.settings.attacks)
        remedies = retraining_section(self), rare_section(self)
        return Document(
            "Evading detectors with a GAN (Mari, Zinca and Dobrota)",
            f"{listing(self.files)}. {seeds_text(self.settings.seeds)}",
            _answers(self),
            [_preprocessing(self), _detectors(self), _settings(self), *attacks, *remedies],
        )


def _answers(result: EvasionStudy) -> list[Answer]:
    settings, test = result.settings, result.tests[-1]
    attack = "DoS" if "DoS" in settings.attacks else settings.attacks[0]

    def passing(kind: str, stage: str) -> str:
        return percent(result.strongest(kind, attack, test, stage).mean)

    accuracies = (
        f"{DETECTORS[kind]} {parts[DETECTOR_HALF].accuracy.mean:.3f} and {parts[test].accuracy.mean:.3f}"
        for kind, parts in result.detectors.items()
    )
    evaded = (
        f"from {percent(result.evasion(kind, attack, 'original', test).called_normal.mean)} to "
        f"{passing(kind, PLAIN)} for the {DETECTORS[kind]} ({alarms(result.detectors[kind][test])} false "
        "alarms)"
        for kind in settings.detectors
    )
    retrained = (
        f"{passing(kind, REPLAYED)} and {passing(kind, FRESH)} for the {DETECTORS[kind]} "
        f"({alarms(result.retrained[kind][test])} false alarms)"
        for kind in settings.detectors
    )
    return [
        Answer(
            "How accurate are the detectors?",
            f"On their own training rows, which the paper's Tables 1 to 10 count, and on {test}: "
            f"{listing(accuracies)}.",
        ),
        Answer(
            "Does the GAN evade them?",
            f"With the stronger optimizer, the share of {attack} rows in {test} called normal goes "
            f"{listing(evaded)}.",
        ),
        Answer(
            "Does retraining on adversarial rows help?",
            "After retraining, the old GAN and a fresh one get these shares called normal: "
            f"{listing(retrained)}. Only the second figure says how the detector holds up.",
        ),
    ]


def _preprocessing(result: EvasionStudy) -> Section:
    steps = result.preprocessing
    rows = [
        [part, *counts.values(), percent(steps.seen[part]) if part in steps.seen else None]
        for part, counts in steps.rows.items()
    ]
    blocks: list[Block] = [
        HeatMap("Figure 5. Correlations in the training file", steps.correlated, steps.correlations),
        Table(
            f"Dropped, which leaves {len(steps.features)} features (the paper has 31)",
            ["Feature", "Reason"],
            list(steps.dropped.items()),
            f"Of two features that correlate above {CORRELATION_LIMIT}, the later goes. The rest are "
            "min-max scaled.",
        ),
        Table("Rows", ["Part", *CLASSES, "Also in the training file"], rows),
    ]
    if OWN_TEST not in result.tests:
        text = (
            "The paper's own test file, kdd_test.csv, was not found, so its Tables 12 to 25 count other rows."
        )
        blocks.append(Text(text, warning=True))
    return Section("Preprocessing", blocks)


def _detectors(result: EvasionStudy) -> Section:
    published, parts = result.published["detectors"], list(result.preprocessing.rows)
    accuracy = {"Paper": [published[kind]["accuracy"] for kind in DETECTORS]}
    accuracy |= {part: [result.detectors[kind][part].accuracy.mean for kind in DETECTORS] for part in parts}
    names = list(DETECTORS.values())
    blocks: list[Block] = [
        Text(
            "The paper says that these tables come from test rows, but their class counts are those of the "
            "first half of KDDTrain+, on which its detectors were trained. Compare it with the detector's "
            "half."
        ),
        Bars("Figure 38. Accuracy", "Accuracy", names, accuracy, most=1),
        Table("Accuracy", ["Detector", *accuracy], list(zip(names, *accuracy.values(), strict=True))),
    ]
    for kind, title in DETECTORS.items():
        paper, ours = published[kind], result.detectors[kind]
        scores = [
            [name, triple(printed), *(triple(ours[part].classes[name]) for part in parts)]
            for name, printed in zip(CLASSES, paper["scores"], strict=True)
        ]
        paper_alarms = percent(sum(paper["confusion"][0][1:]) / sum(paper["confusion"][0]))
        scores.append(["False alarms", paper_alarms, *(alarms(ours[part]) for part in parts)])
        confusion = []
        for name, printed in zip(CLASSES, paper["confusion"], strict=True):
            called = ours[DETECTOR_HALF].classes[name].called
            cells = (f"{called.get(as_, 0):,.0f} ({n:,})" for as_, n in zip(CLASSES, printed, strict=True))
            confusion.append([name, *cells])
        note = f"Ours on the detector's half, and the paper's in brackets. {paper.get('remark', '')}".strip()
        blocks += [
            Table(f"Table {paper['table']}. The {title}", ["Class", "Paper", *parts], scores, TRIPLE_NOTE),
            Table(
                f"Table {paper['table'] + 1}. Its confusion matrix", ["True class", *CLASSES], confusion, note
            ),
        ]
    return Section("The five detectors", blocks)


def _settings(result: EvasionStudy) -> Section:
    settings = result.settings
    rows: list[list[Cell]] = [
        ["Epochs", 32, settings.epochs],
        ["Batch size", 32, settings.batch_size],
        ["Retain functional features", "yes", "yes" if settings.retain else "no"],
        ["Trees in the forest", "not stated", settings.trees],
        ["Optimizers", "adam, sgd", ", ".join(settings.optimizers)],
    ]
    text = (
        "The detection rate (DR) is the paper's: a row named as another attack class counts as missed, "
        "although it raises an alert. Only rows called normal get through. The evasion increase rate (EIR) "
        "is 1 minus DR over the original DR. Borrowed rows take their free features from one random normal "
        "row, and saturated rows have them all at their greatest value. Neither needs a GAN."
    )
    return Section("The GAN", [Table("Table 11. Settings", ["Setting", "Paper", "Ours"], rows), Text(text)])
