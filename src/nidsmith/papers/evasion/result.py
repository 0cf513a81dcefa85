"""What `reproduce evasion` returns."""

from dataclasses import dataclass
from typing import Any

from nidsmith.papers.evasion.contest import PLAIN
from nidsmith.papers.evasion.preparation import Preprocessing
from nidsmith.papers.evasion.settings import EvasionSettings
from nidsmith.papers.scores import Scores, Spread
from nidsmith.report.document import Document
from nidsmith.report.result import Result


@dataclass(frozen=True)
class Evasion:
    """One attack's test rows before one detector; `contest.Round` explains the stage and the traffic.

    `detection_rate` is the paper's: a row named as another attack class is missed. `called` counts the rows
    given each class.
    """

    detector: str
    stage: str
    attack: str
    traffic: str
    test: str
    called: list[float]
    detection_rate: Spread
    evasion_increase: Spread
    called_normal: Spread


@dataclass(frozen=True)
class Remedy:
    likeliest: dict[str, Scores]
    at_budget: dict[str, Scores]


@dataclass(frozen=True, repr=False)
class EvasionReproduction(Result):
    """`detectors` and `retrained` go by detector, then by the rows scored. `published` is the paper's."""

    settings: EvasionSettings
    files: list[str]
    preprocessing: Preprocessing
    detectors: dict[str, dict[str, Scores]]
    retrained: dict[str, dict[str, Scores]]
    evasions: list[Evasion]
    rare_classes: dict[str, Remedy]
    published: dict[str, Any]
    versions: dict[str, str]

    @property
    def tests(self) -> list[str]:
        return list(self.preprocessing.seen)

    def evasion(self, detector: str, attack: str, traffic: str, test: str, stage: str = PLAIN) -> Evasion:
        wanted = detector, attack, traffic, test, stage
        return next(e for e in self.evasions if (e.detector, e.attack, e.traffic, e.test, e.stage) == wanted)

    def document(self) -> Document:
        from nidsmith.papers.evasion.report import document

        return document(self)
