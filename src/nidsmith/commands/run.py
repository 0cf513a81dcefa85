"""The main job: split, train, augment, audit, harden, report."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

from nidsmith import progress
from nidsmith.commands.audit import threat_model_notes
from nidsmith.detectors.training import NOVELTY, ModelBuilder
from nidsmith.errors import InputError
from nidsmith.evaluation.confidence import UNMEASURED
from nidsmith.evaluation.health import HealthCheck
from nidsmith.evaluation.leaks import find_leaks
from nidsmith.evaluation.scorecard import score_flows
from nidsmith.evaluation.suspects import Screening
from nidsmith.features.derived import with_features
from nidsmith.files import PathLike, refuse_overwrite, require_folder
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.model.explain import importance
from nidsmith.model.file import save_model
from nidsmith.model.model import Model
from nidsmith.model.own.conversion import why_unsaved
from nidsmith.model.settings import (
    DEFAULT_FALSE_ALARMS,
    SHIFT_CHOICES,
    TrainingSettings,
    as_names,
    check_share,
)
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.monitor.totals import overview_of
from nidsmith.phrases import listing
from nidsmith.pipeline.chosen_rows import augmenter
from nidsmith.pipeline.network import knowing_network
from nidsmith.pipeline.reading import read_like
from nidsmith.pipeline.result import Run, Sources
from nidsmith.pipeline.screening import with_familiarity
from nidsmith.pipeline.teaching import taught
from nidsmith.pipeline.training import read_inputs, start_model
from nidsmith.pipeline.transfer import describe_transfer
from nidsmith.pipeline.unlabelled import remembering
from nidsmith.report import unlabelled
from nidsmith.report.advice import next_steps
from nidsmith.report.result import REPORT_FILES
from nidsmith.robustness.audit import audit_models
from nidsmith.robustness.episodes import audit_episodes
from nidsmith.robustness.findings import Audit
from nidsmith.robustness.hardening.hardening import hardened_model
from nidsmith.schema.threat import ThreatModel
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.synthesis.registry import AUTO
from nidsmith.table.flows import Flows, concat
from nidsmith.table.keys import fingerprint
from nidsmith.table.splits import Split, split_flows

MODEL_FILE = "model.nids"
_AUDIT_NETWORKS, _PAGE = "nidsmith.robustness.searches.generator", "nidsmith.report.rendering.html"


def run(
    data: Data,
    out: PathLike,
    *,
    test: Data | None = None,
    network: Data | None = None,
    shift: str = SHIFT_CHOICES[0],
    detector: Any = "boost",
    augment: Any = AUTO,
    amount: float | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    benign_share: float | None = None,
    threat_model: ThreatModel | PathLike | None = None,
    split: str | None = None,
    seed: int = 0,
    class_weights: bool = True,
    without_features: Sequence[str] | None = None,
    without_heads: Sequence[str] | None = None,
    context: bool = True,
    ignore: PathLike | Mapping[str, Any] | None = None,
    report: bool = True,
    **reading: Unpack[ReadKeywords],
) -> Run:
    """From flows to a hardened detector. Writes model.nids, report.html and report.json in `out`.

    A fifth of `data` is held out first, unless `test` gives the test rows. Every choice is made on the
    training rows. `benign_share` only states the traffic for which precision is reported. The options are
    `train`'s, and `without_heads` names kinds of head to leave out. Traffic without labels is learnt
    from as in `train`. With a `network`, false alarms are measured on a fifth of its rows. Without
    `report`, only the model is written.
    """
    settings = TrainingSettings(
        detector,
        false_alarms,
        seed,
        class_weights=class_weights,
        shift=shift,
        without_features=as_names(without_features),
        without_heads=as_names(without_heads),
    )
    check_share("--benign-share", benign_share)
    augmenter(augment, amount)
    require_folder(out)
    inputs = [
        reading.get("schema"),
        ignore,
        threat_model,
        *as_items(data),
        *as_items(test),
        *as_items(network),
    ]
    for name in (MODEL_FILE, *REPORT_FILES):
        refuse_overwrite(Path(out, name), inputs)
    options = ReadOptions(**reading)
    allowlist = None if ignore is None else Allowlist(ignore)
    flows, baseline, traffic = read_inputs(data, network, options, settings, context, allowlist)
    load_threat_model(threat_model, flows.schema)  # So that a bad file fails before the training.
    parts, own, lab_benign = _divide(flows, baseline, test, split, options, seed)
    check = HealthCheck()
    check.add(flows)
    del flows
    builder, augmentation = start_model(parts.train, settings, augment, amount, traffic, own)
    lab, parts = parts.train, replace(parts, train=builder.flows)
    if traffic and builder.episodes:
        parts = replace(parts, test=with_familiarity(parts.test, builder.episodes.memory))
    notes = [*parts.train.notes, *parts.test.notes]
    threat = load_threat_model(threat_model, builder.examples.schema)
    is_audited = len(builder.examples.classes) > 1 and not parts.test.is_class(parts.test.benign).all()
    # Work that holds the interpreter goes beside the fits, which do not.
    with ThreadPoolExecutor(1) as beside:
        for module in [_AUDIT_NETWORKS] * is_audited + [_PAGE] * report:
            beside.submit(import_module, module)
        plain, hardened = _finish(builder, threat)
        transferring = beside.submit(describe_transfer, builder, test=parts.test)
        audits: list[Audit | None] = [None, None]
        episodes = audit_episodes(hardened, traffic.network, seed) if traffic else None
        if is_audited:
            threat_used, donors = hardened.threat_model or threat, plain.prepare(parts.train)
            audits = [*audit_models([plain, hardened], parts.test, threat_used, seed, donors)]
        transfer = transferring.result()
    with progress.task("Writing the report"):
        scores, leaks = score_flows(hardened, parts.test, benign_share), find_leaks(parts.train)
        model_path, test_rows = Path(out, MODEL_FILE), hardened.encode(parts.test)
        if own and baseline:
            saved = knowing_network(hardened, lab, own, baseline)
        else:
            saved = remembering(hardened, traffic.flows, parts.train) if traffic else hardened
        saved, traffic = taught(saved, traffic, allowlist)
        rate = scores.metrics.false_alarm_rate
        screening = Screening.of(traffic.flows, traffic.suspects, rate) if traffic else None
        quiet = score_flows(saved, lab_benign).metrics.false_alarm_rate if lab_benign else UNMEASURED
        unsaved = why_unsaved(saved)
        if not unsaved:
            save_model(saved, model_path)
        notes += unsaved
        notes += saved.provenance.notes
        if audits[1]:
            notes += [*audits[1].notes, *threat_model_notes(threat, parts.test, model_path)]
        result = Run(
            model=saved,
            model_path=None if unsaved else model_path,
            report_path=Path(out, REPORT_FILES[0]),
            sources=Sources(_name_of(data), parts.method, parts.description, fingerprint(test_rows)),
            scores=scores,
            metrics_before_hardening=score_flows(plain, parts.test, benign_share).metrics,
            augmentation=augmentation,
            audit_before=audits[0],
            audit_after=audits[1],
            health=check.result(),
            leaks=leaks,
            importance=importance(hardened, test_rows, seed),
            provenance=saved.provenance,
            next_steps=tuple(
                unlabelled.next_steps(screening)
                if screening and not own
                else next_steps(scores, hardened.provenance.calibration, audits[1], leaks, parts.method)
            ),
            notes=tuple(dict.fromkeys(notes)),
            screening=screening,
            overview=overview_of(hardened, parts.test, allowlist),
            episodes=episodes,
            transfer=transfer and replace(transfer, lab_false_alarms=quiet),
        )
        if report:
            result.write_report(out)
    return result


def _divide(
    flows: Flows, own: Flows | None, test: Data | None, method: str | None, options: ReadOptions, seed: int
) -> tuple[Split, Flows | None, Flows | None]:
    """Also the rows of one's `own` network to train on, and the lab's benign test rows, which its replace."""
    if test is not None:
        if method is not None:
            raise InputError("--test gives the test rows, so there is nothing for --split to do. Choose one.")
        rows = read_like((own or flows).schema, flows.layout, test, options, seed)
        return Split(flows, rows, "given", f"The test rows are those of {_name_of(test)}."), own, None
    parts = split_flows(flows, method, seed)
    if own is None:
        return parts, None, None
    network, benign = split_flows(own, None, seed), parts.test.is_class(flows.benign)
    rows = concat([with_features(parts.test.take(~benign), own.schema), network.test])
    told = f"{parts.description} The test attacks are the lab's, and the benign test rows your network's."
    return replace(parts, test=rows, description=told), network.train, parts.test.take(benign)


def _finish(builder: ModelBuilder, threat: ThreatModel) -> tuple[Model, Model]:
    """The model before and after hardening."""
    plain = builder.finish()
    if len(builder.examples.classes) == 1:
        return plain, plain
    if NOVELTY.role not in builder.settings.without_heads:
        builder = builder.with_heads(NOVELTY)
    return plain, hardened_model(builder, threat, builder.settings.seed)


def _name_of(data: Data) -> str:
    """File names without their folders, which a shared report should not give away."""
    items = as_items(data)
    return listing(
        (Path(item).absolute().name if isinstance(item, str | os.PathLike) else "a table" for item in items),
        3,
    )
