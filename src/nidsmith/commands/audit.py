"""Measuring how easily a model is evaded."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from nidsmith.commands.by_episode import TrafficAudit, audit_among
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.load import Data, ReadOptions, as_items
from nidsmith.io.options import ReadKeywords
from nidsmith.io.restore import to_input_frame
from nidsmith.io.write import check_table_path, write_table
from nidsmith.model.file import load_model
from nidsmith.model.model import Model
from nidsmith.phrases import listing
from nidsmith.pipeline.conversion import as_trees, is_ours
from nidsmith.pipeline.reading import read_for_model, read_for_training
from nidsmith.report.document import Document
from nidsmith.report.result import Result, notes_section
from nidsmith.report.robustness import (
    detection_section,
    evasion_answer,
    proof_answer,
    proof_section,
    robustness_sections,
    searches_section,
)
from nidsmith.report.unlabelled import cost_answer, episode_sections
from nidsmith.robustness.audit import audit_models, audit_targets
from nidsmith.robustness.episodes import EpisodeAudit
from nidsmith.robustness.findings import Audit
from nidsmith.robustness.foreign import ForeignTarget, dtypes_of
from nidsmith.schema.assumed_threat import ASSUMED
from nidsmith.schema.schema import CONNECTION_METER
from nidsmith.schema.threat import ThreatModel
from nidsmith.schema.threat_files import load_threat_model, write_threat_model
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_labelled
from nidsmith.table.layout import Layout


@dataclass(frozen=True, repr=False)
class AuditResult(Result, Audit):
    """`evasive_rows` counts the rows of `evasive`, which went to `rows_path` if there is one."""

    evasive_rows: int
    rows_path: PathLike | None
    episodes: EpisodeAudit | None = None

    def evasive_frame(self) -> pl.DataFrame:
        """The evasive rows in the input's own columns and units."""
        return to_input_frame(self.evasive)

    def document(self) -> Document:
        return Document(
            f"Audit of {self.overall.rows:,} attack rows",
            f"{self.evasive_rows:,} evasive rows written to {self.rows_path}" if self.rows_path else "",
            [
                evasion_answer(self),
                proof_answer(self),
                *([cost_answer(self.episodes)] if self.episodes else []),
            ],
            [*robustness_sections(self), *episode_sections(self.episodes), notes_section(self.notes)],
        )

    def summary(self) -> Document:
        sections = [detection_section(self), searches_section(self), proof_section(self)]
        return replace(
            self.document(), sections=[*sections, *episode_sections(self.episodes), notes_section(self.notes)]
        )


def audit(
    model: Any,
    data: Data,
    *,
    threat_model: ThreatModel | PathLike | None = None,
    save_rows: PathLike | None = None,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> AuditResult | TrafficAudit:
    """Search for changes to attack rows that the model lets pass, and prove where there are none.

    `model` is a saved model, a Model, or any object with `predict`, which is given the columns that it was
    fitted on. Only trees have a proof; see `convert`. `threat_model` is a file or a built-in name, by
    default the one that the model was hardened for, or else the meter's own. The searches borrow from the
    benign rows of `data`, so it should have some. A model with episode heads is also audited by episode,
    and by that alone if `data` has no labelled attack.
    """
    refuse_overwrite(save_rows, [model, reading.get("schema"), threat_model, *as_items(data)])
    if save_rows is not None:
        check_table_path(save_rows)
    options, episodes = ReadOptions(**reading), None
    if is_ours(model):
        own = load_model(model)
        threat = load_threat_model(threat_model or own.threat_model, own.schema)
        flows = read_for_model(own, data, options, seed)
        episodes = audit_among(own, flows, seed) if own.episodes else None
        if episodes and not flows.class_counts().keys() - {flows.benign}:
            unsaved = ["There are no attack rows to change, so none were saved."] * (save_rows is not None)
            return TrafficAudit(episodes, (*flows.notes, *unsaved))
        flows = require_labelled(flows)
        [found] = audit_models([own], flows, threat, seed)
        if own.schema.meter == CONNECTION_METER:  # The meter's own columns cannot be had from the view.
            found = replace(found, evasive=replace(found.evasive, layout=Layout()))
        notes = seen_rows_notes(own, flows)
        if not (threat_model or own.threat_model) and any(head.role == "guard" for head in own.heads):
            notes.append(
                "This model's file is too old to hold the threat model that it was hardened for, so today's "
                "default was used. Pass the other with --threat-model, or harden the model again."
            )
    else:
        flows = read_for_training(data, options, seed).with_own_categories()
        threat = load_threat_model(threat_model, flows.schema)
        target = ForeignTarget(model, flows, dtypes_of(data))
        provable, notes = as_trees(model, flows, dtypes_of(data))
        [found] = audit_targets([target], flows.schema, flows, threat, seed, models=[provable])
    if episodes:
        notes.append(
            "The searches and the proof set context features at will, as if time and hosts cost an attacker "
            "nothing. The audit by episode says what that would take."
        )
    notes += threat_model_notes(threat, flows, save_rows or model)
    if save_rows is not None:
        write_table(save_rows, to_input_frame(found.evasive))
    members: dict[str, Any] = vars(found) | {"notes": (*flows.notes, *found.notes, *notes)}
    return AuditResult(**members, evasive_rows=len(found.evasive), rows_path=save_rows, episodes=episodes)


def seen_rows_notes(model: Model, flows: Flows) -> list[str]:
    seen = model.was_fitted_on(model.encode(flows)).mean()
    note = f"The audited model was fitted on {seen:.0%} of these rows, which flatters its figures."
    return [note] if seen >= 0.05 else []


def threat_model_notes(threat_model: ThreatModel, flows: Flows, beside: object) -> list[str]:
    """What the user should know of the threat model. An assumed one is written beside the path `beside`."""
    if threat_model.name != ASSUMED:
        named = {name.casefold() for entry in threat_model.allow for name in entry.classes}
        unnamed = [c for c in flows.class_counts() if c != flows.benign and c.casefold() not in named]
        if named and unnamed:
            return [f"The threat model does not name {listing(unnamed)}, so all its allowances apply."]
        unknown = [name for name in unnamed if threat_model.role_of(name) is None]
        note = (
            f"The name does not tell the role of {listing(unknown)}, so each row gets the widest role that "
            "fits it. To say which it is, add a [roles] table to a threat-model file."
        )
        return [note] if threat_model.has_roles and unknown else []
    if not isinstance(beside, str | os.PathLike):
        return [
            "The threat model is an assumption. To edit it, write it with "
            "nidsmith.write_threat_model(result.threat_model, path), and pass that file as threat_model."
        ]
    path = Path(beside).with_suffix(".threat-model.toml")
    # An earlier file may hold the user's edits, and a folder that is only read is no reason to fail.
    if not path.exists() and os.access(path.parent, os.W_OK):
        write_threat_model(threat_model, path)
    return [f"The threat model is an assumption. Edit {path}, and pass it with --threat-model."]
