"""Training a detector and saving it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from nidsmith.detectors.registry import require_saveable
from nidsmith.detectors.training import ModelBuilder
from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.evaluation.confidence import Estimate, weighted_proportion
from nidsmith.evaluation.scorecard import Scorecard, score_flows
from nidsmith.evaluation.suspects import Screening
from nidsmith.evaluation.transfer import Transfer
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.model.file import save_model
from nidsmith.model.model import Model
from nidsmith.model.provenance import Provenance
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, SHIFT_CHOICES, TrainingSettings, as_names
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.pipeline.chosen_rows import augmenter
from nidsmith.pipeline.network import knowing_network
from nidsmith.pipeline.screening import with_familiarity
from nidsmith.pipeline.teaching import taught
from nidsmith.pipeline.training import read_inputs, start_model
from nidsmith.pipeline.transfer import describe_transfer
from nidsmith.pipeline.unlabelled import remembering
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.augmentation import augmentation_section
from nidsmith.report.document import Document, Section, Table
from nidsmith.report.result import Result, notes_section
from nidsmith.report.scores import scores_section
from nidsmith.report.transfer import transfer_section
from nidsmith.report.unlabelled import baseline_answer, suspects_sections
from nidsmith.report.wording import percent, percent_with_interval
from nidsmith.synthesis.registry import NONE
from nidsmith.table.splits import split_flows


@dataclass(frozen=True, repr=False)
class Training(Result):
    """`cross_validated` is the share of each class that raises an alert; `scores` exist after a split.

    Traffic without labels gives a `screening`. With a network, the benign share is that of its rows.
    """

    model: Model = field(metadata=NOT_IN_JSON)
    path: PathLike | None
    meter: str
    features: tuple[str, ...]
    threshold: float
    provenance: Provenance
    cross_validated: dict[str, Estimate]
    augmentation: Augmentation | None
    scores: Scorecard | None
    notes: tuple[str, ...]
    screening: Screening | None = None
    transfer: Transfer | None = None

    def document(self) -> Document:
        rows = self.provenance.rows
        table = Table(
            "",
            ["Class", "Rows", "Raise an alert"],
            [[name, rows[name], percent_with_interval(rate)] for name, rate in self.cross_validated.items()],
            f"The {self.model.benign} row is the false-alarm rate; you asked for "
            f"{percent(self.provenance.calibration.false_alarms)}. Folds are blocks of time or, for rows "
            "without times, random. For scores on new traffic, use 'evaluate' or 'run'.",
        )
        sections = [Section("Cross-validation on the training rows", [table])]
        sections += [augmentation_section(self.augmentation)] if self.augmentation else []
        sections += (
            [transfer_section(self.transfer, False)] if self.transfer and self.transfer.network_rows else []
        )
        sections += [scores_section(self.scores)] if self.scores else []
        kind = self.provenance.settings.detector if len(rows) > 1 else "novelty"
        kind = "no-label" if self.screening and len(rows) == 1 else kind
        return Document(
            f"Trained a {kind} detector on {sum(rows.values()):,} rows and {len(self.features)} features",
            f"Saved as {self.path}" if self.path else "",
            [baseline_answer(self.screening)] if self.screening else [],
            [*suspects_sections(self.screening, brief=True), *sections, notes_section(self.notes)],
        )


def train(
    data: Data,
    out: PathLike | None = None,
    *,
    network: Data | None = None,
    shift: str = SHIFT_CHOICES[0],
    detector: Any = "boost",
    augment: Any = NONE,
    amount: float | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    benign_share: float | None = None,
    split: str | None = None,
    seed: int = 0,
    class_weights: bool = True,
    without_features: Sequence[str] | None = None,
    without_heads: Sequence[str] | None = None,
    context: bool = True,
    ignore: PathLike | Mapping[str, Any] | None = None,
    **reading: Unpack[ReadKeywords],
) -> Training:
    """Fit a detector on flows, with its threshold set for `false_alarms`.

    A log with addresses and times gets `context` features. If it has no labelled attack, it is taken as
    mostly benign, and attacks are learnt from made-up episodes. Other benign rows give a novelty detector.

    `network` is your own unlabelled traffic, to which the attacks of `data` are fitted by `shift`.
    What the rules of `ignore` silence does not alert again.

    All rows are used, unless `split` holds a fifth out to be scored. With `benign_share`, classes get
    stricter thresholds where that raises their F1 at that share.
    `augment` names a method of synthetic rows for rare classes, or is "auto" to choose one. With `amount`,
    each rare class gets that many for each real row, whether or not they help.

    `detector` and `augment` also take a name with settings, such as {"name": "forest", "max_depth": 8}.
    `detector` takes any scikit-learn-style classifier too, and `augment` an imbalanced-learn sampler or an
    object with `fit` and `sample`. Of your own classifiers, only tree ensembles can be saved.
    """
    settings = TrainingSettings(
        detector,
        false_alarms,
        seed,
        benign_share,
        class_weights,
        shift,
        without_features=as_names(without_features),
        without_heads=as_names(without_heads),
    )
    augmenter(augment, amount)
    if out is not None:
        require_saveable(settings)
    refuse_overwrite(out, [reading.get("schema"), ignore, *as_items(data), *as_items(network)])
    allowlist = None if ignore is None else Allowlist(ignore)
    flows, own, traffic = read_inputs(data, network, ReadOptions(**reading), settings, context, allowlist)
    parts = split_flows(flows, split, seed) if split else None
    training = parts.train if parts else flows
    builder, augmentation = start_model(training, settings, augment, amount, traffic, own)
    model = builder.finish()
    rates, lab_false_alarms = _cross_validated(builder, model)
    test = parts and (with_familiarity(parts.test, model.memory) if traffic and not own else parts.test)
    scores = score_flows(model, test) if test else None
    if own:
        model = knowing_network(model, training, own, own)
    elif traffic:
        model = remembering(model, flows, builder.flows)
    model, traffic = taught(model, traffic, allowlist)
    if out is not None:
        save_model(model, out)
    return Training(
        model,
        out,
        model.schema.meter,
        model.schema.names,
        model.threshold,
        model.provenance,
        rates,
        None if augment == NONE else augmentation,
        scores,
        (*builder.flows.notes, *model.provenance.notes, *([parts.description] if parts else [])),
        Screening.of(traffic.flows, traffic.suspects, rates[model.benign]) if traffic else None,
        describe_transfer(builder, lab_false_alarms),
    )


def _cross_validated(builder: ModelBuilder, model: Model) -> tuple[dict[str, Estimate], Estimate]:
    """The share of each class that raises an alert, and that of the benign rows which set no threshold."""
    alerts, examples = builder.held_out_alerts(model), builder.examples
    lab = (examples.labels == 0) & (False if builder.threshold_rows is None else ~builder.threshold_rows)

    def rate(rows: np.ndarray) -> Estimate:
        rows = rows & builder.validation.measured
        return weighted_proportion(alerts[rows], examples.weights[rows])

    return {name: rate((examples.labels == k) & ~lab) for k, name in enumerate(examples.classes)}, rate(lab)
