"""Hardening a saved model, and judging the result on rows that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from nidsmith.commands.audit import seen_rows_notes, threat_model_notes
from nidsmith.commands.by_episode import TrafficHardening, harden_by_episode
from nidsmith.commands.convert import convert
from nidsmith.detectors.cross_validation import CrossValidation
from nidsmith.detectors.examples import examples_from
from nidsmith.detectors.training import FOLDS, NOVELTY, HeadPlan, ModelBuilder
from nidsmith.errors import InputError
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.model.file import load_model, save_model
from nidsmith.model.model import Head, Model
from nidsmith.model.settings import as_names
from nidsmith.pipeline.conversion import is_ours
from nidsmith.pipeline.reading import read_for_model
from nidsmith.pipeline.travelling import with_detectors
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section, Text
from nidsmith.report.result import Result, notes_section
from nidsmith.report.robustness import detection_section, evasion_answer, proof_answer, robustness_sections
from nidsmith.robustness.audit import audit_models
from nidsmith.robustness.findings import Audit
from nidsmith.robustness.hardening.hardening import hardened_model
from nidsmith.schema.threat import ThreatModel
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_trainable
from nidsmith.table.splits import assign_folds, split_flows


@dataclass(frozen=True, repr=False)
class Hardening(Result):
    """`before` and `after` are audits of the same held-out rows. `steps` say what was done."""

    model: Model = field(metadata=NOT_IN_JSON)
    path: PathLike | None
    before: Audit
    after: Audit
    steps: tuple[str, ...]
    notes: tuple[str, ...]

    def document(self) -> Document:
        return self._with(robustness_sections(self.before, self.after))

    def summary(self) -> Document:
        return self._with([detection_section(self.before, self.after)])

    def _with(self, sections: list[Section]) -> Document:
        return Document(
            "Hardened",
            f"Saved as {self.path}" if self.path else "",
            [evasion_answer(self.before, self.after), proof_answer(self.after)],
            [*sections, Section("What was done", [*map(Text, self.steps)]), notes_section(self.notes)],
        )


def harden(
    model: Any,
    data: Data,
    out: PathLike | None = None,
    *,
    threat_model: ThreatModel | PathLike | None = None,
    false_alarms: float | None = None,
    split: str | None = None,
    seed: int = 0,
    without_heads: Sequence[str] | None = None,
    **reading: Unpack[ReadKeywords],
) -> Hardening | TrafficHardening:
    """Add heads that hold under the threat model, within the model's false-alarm budget or `false_alarms`.

    A fifth of `data` is held out, and both models are audited on it. Thresholds need benign rows that a head
    never saw: so if `data` is the model's training data, its detector is fitted again, and otherwise kept.
    Guards from an earlier hardening are replaced, and its threat model is the default. A classifier of your
    own counts as fitted on `data`. A model that was trained without labels is fitted again on `data`, with
    the hidden episodes that get past it.
    """
    refuse_overwrite(out, [model, reading.get("schema"), threat_model, *as_items(data)])
    given = load_model(model) if is_ours(model) else convert(model, data, **reading)
    budget = given.provenance.calibration.false_alarms if false_alarms is None else false_alarms
    settings = replace(
        given.provenance.settings, false_alarms=budget, seed=seed, without_heads=as_names(without_heads)
    )
    threat = load_threat_model(threat_model or given.threat_model, given.schema)
    flows = read_for_model(given, data, ReadOptions(**reading), seed)
    if given.heads[0].role == "episode":
        return harden_by_episode(given, flows, settings, out)
    flows = require_trainable(flows)
    parts = split_flows(flows, split, seed)
    if set(parts.test.class_counts()) <= {flows.benign}:
        raise InputError(
            f"{flows.source} has too few attack rows to harden on some and judge on others. Add more."
        )
    builder = _builder_of(
        replace(given, provenance=replace(given.provenance, settings=settings)), parts.train.observed()
    )
    hardened = hardened_model(builder, threat, seed)
    if hardened.heads[0].scorer is given.heads[0].scorer:
        fitted_keys = np.union1d(given.fitted_keys, hardened.fitted_keys)
        hardened = replace(hardened, fitted_keys=fitted_keys, class_margins=given.class_margins)
    # A model that was fitted on the test rows would hide its false alarms, so its refitted twin stands in.
    plain = builder.finish() if seen_rows_notes(given, parts.test) else given
    before, after = audit_models([plain, hardened], parts.test, threat, seed, parts.train)
    if out is not None:
        save_model(hardened, out)
    notes = [*flows.notes, parts.description, *after.notes, *hardened.provenance.notes]
    notes += seen_rows_notes(plain, parts.test) + threat_model_notes(threat, flows, out)
    return Hardening(hardened, out, before, after, hardened.provenance.steps, tuple(notes))


def _builder_of(model: Model, flows: Flows) -> ModelBuilder:
    seen = model.was_fitted_on(model.encode(flows))
    if seen[flows.is_class(flows.benign)].mean() < 0.5 and model.heads[0].role == "main":
        return _keeping_heads(model, flows, seen)
    if model.episodes or model.provenance.network_rows:
        raise InputError(
            f"The benign rows of {flows.source} are the model's own training rows, and fitting it again "
            "would lose what it learnt of your network. Use 'nidsmith run --network', which hardens too."
        )
    counts, trained = flows.observed().class_counts(), model.provenance.rows
    if lacking := [name for name in model.classes[1:] if counts.get(name, 0) < trained.get(name, 0) / 4]:
        raise InputError(
            f"The benign rows of {flows.source} are the model's own training rows, so its detector has to be "
            f"fitted again, but most of its {', '.join(lacking)} rows are missing. Give all of its training "
            "data, or benign rows that it has not seen."
        )
    builder = with_detectors(ModelBuilder.of(flows, model.provenance.settings))
    builder = builder.with_step(f"Fitted again on {len(flows):,} rows, to share the false-alarm budget anew.")
    return builder.with_heads(NOVELTY) if any(head.role == "novelty" for head in _kept(model)) else builder


def _kept(model: Model) -> list[Head]:
    """Guards are made anew, and other kinds of head may be switched off."""
    return [
        head for head in model.heads if head.role not in ("guard", *model.provenance.settings.without_heads)
    ]


def _keeping_heads(model: Model, flows: Flows, seen: np.ndarray) -> ModelBuilder:
    def as_it_is(head: Head) -> HeadPlan:
        return HeadPlan(head.name, head.role, lambda examples, seed: head.scorer, merit=NOVELTY.merit)

    if strange := [name for name in flows.class_counts() if name not in (flows.benign, *model.classes[1:])]:
        raise InputError(
            f"{flows.source} has the class {strange[0]!r}, and the model knows only "
            f"{', '.join(model.classes)}. Train a model that knows it first, or leave those rows out."
        )
    settings = model.provenance.settings
    flows = replace(
        flows,
        benign=model.benign,
        tags=flows.tags.with_columns(flows.classes.replace(flows.benign, model.benign)),
    )
    examples = examples_from(flows, model.schema, model.classes)
    folds = np.where(seen, -1, assign_folds(flows, FOLDS, settings.seed))
    validation = CrossValidation(examples, folds, settings.seed, settings.class_weights)
    builder = ModelBuilder(
        flows, settings, validation, namer=model.namer, steps=model.provenance.steps, episodes=model.episodes
    )
    kept = {as_it_is(head): head for head in _kept(model)}
    # What a head never saw was settled by its own rows, not by these.
    unseen = {plan: place for plan, head in kept.items() for place in head.abstains_without}
    return replace(builder.with_heads(*kept), unseen=unseen)
