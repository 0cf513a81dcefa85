"""What the main job found, and the report that tells it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.evaluation.health import Health
from nidsmith.evaluation.leaks import Leak
from nidsmith.evaluation.metrics import Metrics
from nidsmith.evaluation.scorecard import Scorecard
from nidsmith.evaluation.suspects import Screening
from nidsmith.evaluation.transfer import Transfer
from nidsmith.model.model import Model
from nidsmith.model.provenance import Provenance
from nidsmith.monitor.totals import Overview
from nidsmith.records import NOT_IN_JSON
from nidsmith.report import health, robustness, scores, unlabelled
from nidsmith.report.augmentation import augmentation_answer, augmentation_section
from nidsmith.report.document import Answer, Document, Section, Text
from nidsmith.report.incidents import incident_sections
from nidsmith.report.provenance import importance_section, provenance_section
from nidsmith.report.result import Result, notes_section
from nidsmith.report.transfer import transfer_section
from nidsmith.robustness.episodes import EpisodeAudit
from nidsmith.robustness.findings import Audit

_STEPS_SHOWN = 3
_OF_TEST_ROWS = "These are the test rows alone. If they are a sample of the traffic, there will be more."


@dataclass(frozen=True)
class Sources:
    """`split` is time, random, group:COLUMN, or "given" for test rows from a file of their own."""

    data: str
    split: str
    split_description: str
    test_fingerprint: str


@dataclass(frozen=True, repr=False)
class Run(Result):
    """`scores` and `audit_after` describe the saved, hardened model, on test rows.

    The audits are None if the training or test rows hold no attacks. Traffic without labels gives a
    `screening`, and an audit by `episodes`. `overview` has the incidents and mistakes among the test rows.
    """

    model: Model = field(metadata=NOT_IN_JSON)
    model_path: Path | None
    report_path: Path
    sources: Sources
    scores: Scorecard
    metrics_before_hardening: Metrics
    augmentation: Augmentation
    audit_before: Audit | None
    audit_after: Audit | None
    health: Health
    leaks: tuple[Leak, ...]
    importance: dict[str, float]
    provenance: Provenance
    next_steps: tuple[str, ...]
    notes: tuple[str, ...]
    screening: Screening | None = field(default=None, kw_only=True)
    overview: Overview = field(kw_only=True)
    episodes: EpisodeAudit | None = field(default=None, kw_only=True)
    transfer: Transfer | None = field(default=None, kw_only=True)

    def summary(self) -> Document:
        paths = [Text(f"Model:  {self.model_path or 'not saved'}"), Text(f"Report: {self.report_path}")]
        sections = [*unlabelled.suspects_sections(self.screening, brief=True), notes_section(self.notes)]
        return replace(self.document(), sections=[*sections, Section("Files", paths)])

    def document(self) -> Document:
        card, before, after = self.scores, self.audit_before, self.audit_after
        data_health = [
            *(Text(note, warning=True) for note in self.notes),
            *health.class_blocks(self.health),
            *health.fault_blocks(self.health),
            *(health.leak_blocks(self.leaks) if len(self.provenance.rows) > 1 else []),
        ]
        facts = {
            "Data": self.sources.data,
            "Test rows": f"{card.metrics.rows:,}, fingerprint {self.sources.test_fingerprint[:16]}",
        }
        measured = [scores.scores_section(card, {"Before hardening": self.metrics_before_hardening})]
        if not self._is_unlabelled or card.metrics.benign_rows < card.metrics.rows:
            measured += [scores.confusion_section(card), scores.curve_section(card)]
        return Document(
            f"Detector report: {self.sources.data}",
            f"Trained on {sum(self.provenance.rows.values()):,} flows, tested on {card.metrics.rows:,}. "
            f"{self.sources.split_description}",
            self._answers(),
            [
                Section("Data health", data_health),
                *unlabelled.suspects_sections(self.screening),
                *measured,
                *incident_sections(self.overview, _OF_TEST_ROWS),
                *([transfer_section(self.transfer)] if self.transfer else []),
                *([] if self._is_unlabelled else [augmentation_section(self.augmentation)]),
                *unlabelled.episode_sections(self.episodes),
                *(robustness.robustness_sections(before, after) if before else []),
                importance_section(self.importance),
                provenance_section(self.model, facts),
            ],
        )

    @property
    def _is_unlabelled(self) -> bool:
        return self.model.heads[0].role == "episode"

    def _answers(self) -> list[Answer]:
        next_steps = Answer("What should I do next?", " ".join(self.next_steps[:_STEPS_SHOWN]))
        if self._is_unlabelled and self.screening and self.episodes:
            return [*unlabelled.answers(self.screening, self.episodes, self.scores), next_steps]
        evasion = [
            Answer("How easily is it evaded?", "Not measured: that takes attack rows to train and test on.")
        ]
        if self.audit_before and self.audit_after:
            evasion = [
                robustness.evasion_answer(self.audit_before, self.audit_after),
                robustness.proof_answer(self.audit_after),
            ]
        return [
            scores.catches_answer(self.scores),
            scores.false_alarms_answer(self.scores),
            augmentation_answer(self.augmentation),
            *evasion,
            next_steps,
        ]
