"""What the main job found, and the report that tells it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from nidsmith.evaluation.augmentation import Augmentation
from nidsmith.evaluation.health import Health
from nidsmith.evaluation.leaks import Leak
from nidsmith.evaluation.metrics import Metrics
from nidsmith.evaluation.scorecard import Scorecard
from nidsmith.model.model import Model
from nidsmith.model.provenance import Provenance
from nidsmith.records import NOT_IN_JSON
from nidsmith.report import health, robustness, scores
from nidsmith.report.augmentation import augmentation_answer, augmentation_section
from nidsmith.report.document import Answer, Document, Section, Text
from nidsmith.report.provenance import importance_section, provenance_section
from nidsmith.report.result import Result, notes_section
from nidsmith.robustness.findings import Audit

_STEPS_SHOWN = 3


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

    The audits are None if the training or test rows hold no attacks.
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

    def summary(self) -> Document:
        paths = [Text(f"Model:  {self.model_path or 'not saved'}"), Text(f"Report: {self.report_path}")]
        return replace(self.document(), sections=[notes_section(self.notes), Section("Files", paths)])

    def document(self) -> Document:
        card, before, after = self.scores, self.audit_before, self.audit_after
        data_health = [
            *(Text(note, warning=True) for note in self.notes),
            *health.class_blocks(self.health),
            *health.fault_blocks(self.health),
            *(health.leak_blocks(self.leaks) if len(self.model.classes) > 1 else []),
        ]
        facts = {
            "Data": self.sources.data,
            "Test rows": f"{card.metrics.rows:,}, fingerprint {self.sources.test_fingerprint[:16]}",
        }
        return Document(
            f"Detector report: {self.sources.data}",
            f"Trained on {sum(self.provenance.rows.values()):,} flows, tested on {card.metrics.rows:,}. "
            f"{self.sources.split_description}",
            self._answers(),
            [
                Section("Data health", data_health),
                scores.scores_section(card, {"Before hardening": self.metrics_before_hardening}),
                scores.confusion_section(card),
                scores.curve_section(card),
                augmentation_section(self.augmentation),
                *(robustness.robustness_sections(before, after) if before else []),
                importance_section(self.importance),
                provenance_section(self.model, facts),
            ],
        )

    def _answers(self) -> list[Answer]:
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
            Answer("What should I do next?", " ".join(self.next_steps[:_STEPS_SHOWN])),
        ]
