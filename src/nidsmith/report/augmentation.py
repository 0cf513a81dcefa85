"""Synthetic rows in a report: their quality, and whether they helped."""

import math
from collections.abc import Sequence

from nidsmith.evaluation.augmentation import CLASS_WEIGHTS, NOTHING, Augmentation, Trial
from nidsmith.evaluation.quality import MAX_AUC, MAX_COPIES, MIN_DISTANCE_RATIO, Quality
from nidsmith.phrases import listing
from nidsmith.report.document import Answer, Block, HeatMap, Lines, Section, Table, Text
from nidsmith.report.wording import percent

_WORST_COLUMNS = 3
_BASELINES = {NOTHING: "doing nothing", CLASS_WEIGHTS: CLASS_WEIGHTS}
_GANS = ("gan", "wgan", "wgan-gp", "cgan", "ctgan")


def augmentation_answer(augmentation: Augmentation) -> Answer:
    question, chosen, trials = "Did synthetic rows help?", augmentation.chosen, augmentation.trials
    if augmentation.added and not trials:
        text = f"Not measured: they were asked for outright. {' '.join(augmentation.notes)}"
        return Answer(question, text, f"{sum(augmentation.added.values()):,} added")
    if not trials:
        return Answer(question, f"None were added. {augmentation.notes[0]}", "None added")
    baseline, made = next(t for t in trials if t.method == CLASS_WEIGHTS), [t for t in trials if t.multiple]
    best = chosen or max(made, key=lambda trial: trial.mean_f1, default=baseline)
    scores = (
        f"mean F1 on {listing(best.f1)} was {best.mean_f1:.3f} with the method '{best.method}' and "
        f"{baseline.mean_f1:.3f} with class weights alone, at {percent(best.false_alarm_rate.value)} false "
        "alarms on validation rows."
    )
    gans = [trial.mean_f1 for trial in made if trial.method in _GANS]
    simple = max((trial for trial in trials if trial.method not in _GANS), key=lambda trial: trial.mean_f1)
    if gans and max(gans) < simple.mean_f1:
        scores += f" The GAN did worse than {_BASELINES.get(simple.method, repr(simple.method))}."
    if chosen is None:
        return Answer(question, f"No, so none were kept. At best, {scores}", "None kept")
    kept = f"{sum(augmentation.added.values()):,} rows"
    if chosen.gain.low > 0:
        return Answer(question, f"Yes, and {kept} were kept: {scores}", f"{chosen.gain.value:+.3f} F1")
    return Answer(question, f"Not beyond chance, though {kept} were kept: {scores}", "No clear gain")


def augmentation_section(augmentation: Augmentation) -> Section:
    blocks: list[Block] = [Text(augmentation_answer(augmentation).answer)]
    if augmentation.trials:
        blocks += [
            trials_table(augmentation.trials),
            *(Text(note, warning=True) for note in augmentation.notes),
        ]
    if augmentation.quality:
        blocks += quality_blocks(augmentation.quality, augmentation.quality_method)
        name = max(augmentation.quality, key=lambda name: augmentation.quality[name].held_out_rows)
        blocks += quality_charts(name, augmentation.quality[name])
    return Section("Rare classes", blocks)


def trials_table(trials: Sequence[Trial]) -> Table:
    def gain(trial: Trial) -> str | None:
        if trial.method == CLASS_WEIGHTS:
            return None
        return f"{trial.gain.value:+.3f} ({trial.gain.low:+.3f} to {trial.gain.high:+.3f})"

    names = list(trials[0].f1)
    return Table(
        "F1 on real validation rows",
        ["Method", *names, "All attacks", "False alarms", "Gain over class weights"],
        [
            [
                f"{trial.method} x{trial.multiple}" if trial.multiple else trial.method,
                *trial.f1.values(),
                trial.macro_f1,
                percent(trial.false_alarm_rate.value),
                gain(trial),
            ]
            for trial in trials
        ],
        "No synthesizer saw the rows that it is scored on. Rare classes are weighted up as in training. A "
        "gain whose 95% interval includes zero may be chance.",
    )


def quality_blocks(qualities: dict[str, Quality], method: str) -> list[Block]:
    table = Table(
        f"Quality of {method} rows",
        ["Class", "Valid", "AUC", "Copies", "Distance", "Column gap", "Correlation gap", "Held-out rows"],
        [
            [
                name,
                percent(quality.valid),
                quality.auc,
                percent(quality.copies),
                quality.distance_ratio,
                math.fsum(quality.column_distances.values()) / len(quality.column_distances),
                quality.correlations.gap,
                quality.held_out_rows,
            ]
            for name, quality in qualities.items()
        ],
        "AUC: how well a forest tells them from held-out real rows (0.5 is ideal). Distance: to the nearest "
        "training row, as a multiple of held-out rows' (1 is ideal). Gaps: means over features (0 is ideal).",
    )
    return [table, *(Text(w, warning=True) for name, q in qualities.items() for w in _warnings(name, q))]


def _warnings(name: str, quality: Quality) -> list[str]:
    warnings = []
    if quality.auc > MAX_AUC:
        worst = sorted(quality.column_distances, key=lambda f: -quality.column_distances[f])[:_WORST_COLUMNS]
        warnings.append(
            f"{name}: a forest can tell the rows from real ones. They differ most in {listing(worst)}."
        )
    if not quality.is_novel:
        warnings.append(
            f"{name}: the rows give away the real ones. New rows would have at most {percent(MAX_COPIES)} "
            f"copies and a distance of at least {MIN_DISTANCE_RATIO}."
        )
    return warnings


def quality_charts(name: str, quality: Quality) -> list[Block]:
    charts: list[Block] = [
        Lines(
            f"{name}: {shown.feature}",
            shown.feature,
            "Share of rows up to this value",
            {"real": (shown.real, shown.shares), "synthetic": (shown.synthetic, shown.shares)},
            log_x=0 < 100 * min(shown.real + shown.synthetic) < max(shown.real),
        )
        for shown in quality.distributions
    ]
    pairs = quality.correlations
    if len(pairs.features) > 1:
        charts.append(HeatMap(f"{name}: correlations in real rows", pairs.features, pairs.real))
        charts.append(HeatMap(f"{name}: correlations in synthetic rows", pairs.features, pairs.synthetic))
    return charts
