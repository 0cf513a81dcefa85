"""The augmentation paper's section 3.6: Table 5, Figures 2 to 4, and the check by forest and tree."""

from itertools import product

import numpy as np

from nidsmith.papers.augmentation.preparation import AS_PUBLISHED, BOTNET
from nidsmith.papers.augmentation.study import AugmentationStudy
from nidsmith.papers.augmentation.trial import VALIDATORS
from nidsmith.papers.cells import TRIPLE_NOTE, alarms, triple
from nidsmith.report.document import Cell, Lines, Section, Table, Text

COLUMNS = ("Paper", "Its protocol", "Held out")


def closeness_sections(result: AugmentationStudy) -> list[Section]:
    return [
        _cosines(result),
        *(_sums(result, method) for method in result.settings.methods),
        _validation(result),
    ]


def _cosines(result: AugmentationStudy) -> Section:
    own, held_out = result.protocols.values()
    rows: list[list[Cell]] = []
    for method, (feature, printed) in product(result.settings.methods, result.published["cosines"].items()):
        ours, honest = (protocol.methods[method].likeness[feature] for protocol in (own, held_out))
        figures = (ours.by_rank, honest.by_rank, ours.at_random, ours.real_at_random)
        rows.append([method, feature, printed.get(method), *(figure.mean for figure in figures)])
    segments = max((each.segments for each in own.methods.values()), key=len)
    sizes = " + ".join(map(str, segments))
    table = Table(
        "Table 5. Cosine similarity of generated and real values",
        ["Method", "Feature", *COLUMNS, "At random", "Real at random"],
        rows,
        "The paper does not say how it pairs rows. Ours are paired by rank: both sides are sorted. The "
        "last two columns pair rows at random under its protocol, and real rows with each other, as a "
        "perfect GAN would score.",
    )
    return Section("Closeness", [Text(f"Botnet rows in each segment: {sizes}."), table])


def _sums(result: AugmentationStudy, method: str) -> Section:
    charts = []
    for feature, likeness in result.protocols[AS_PUBLISHED].methods[method].likeness.items():
        shares = np.linspace(0, 1, len(likeness.real_sums)).tolist()
        series = {"Real": (shares, likeness.real_sums), "Generated": (shares, likeness.generated_sums)}
        charts.append(Lines(feature, "Share of rows, smallest values first", "Cumulative sum", series))
    number = result.published["figures"].get(method)
    return Section(f"{f'Figure {number}. ' if number else ''}Cumulative sums for {method}", charts)


def _validation(result: AugmentationStudy) -> Section:
    rows: list[list[Cell]] = []
    for validator, method in product(VALIDATORS, result.settings.methods):
        own, held_out = (
            protocol.methods[method].validation[validator] for protocol in result.protocols.values()
        )
        printed = result.published["validation"].get(method) if validator == "forest" else None
        assert own.on_generated
        figures = (
            triple(scores.classes.get(BOTNET)) for scores in (own.on_real, held_out.on_real, own.on_generated)
        )
        first, second, generated = figures
        rows.append([validator, method, triple(printed), first, second, alarms(held_out.on_real), generated])
    table = Table(
        "Section 3.6.3. Trained on generated and benign rows, tested on real Botnet and other benign rows",
        ["Detector", "Method", *COLUMNS, "False alarms", "On generated"],
        rows,
        f"{TRIPLE_NOTE} False alarms are the held-out ones. On generated rows, the paper has 0.99 to 1.00. "
        "It calls the tree's results similar.",
    )
    return Section("Validation by detectors", [table])
