"""The whole paper: its grid of detectors, attacks and seeds, and the figures that come of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nidsmith.model.provenance import library_versions
from nidsmith.papers.evasion.preparation import Preprocessing, prepare
from nidsmith.papers.evasion.rare_classes import NOTHING, OWN_GAN, WEIGHTS, RemedyFigures, try_remedy
from nidsmith.papers.evasion.rounds import PLAIN, Evasion, attack_detector
from nidsmith.papers.evasion.settings import DETECTORS, EvasionSettings
from nidsmith.papers.scores import Scores, Spread
from nidsmith.papers.seeds import run_seeds
from nidsmith.records import read_settings
from nidsmith.table.flows import Flows


@dataclass(frozen=True, repr=False)
class EvasionStudy:
    """`detectors` and `retrained` go by detector, then by the rows scored. `published` is the paper's."""

    settings: EvasionSettings
    files: list[str]
    preprocessing: Preprocessing
    detectors: dict[str, dict[str, Scores]]
    retrained: dict[str, dict[str, Scores]]
    evasions: list[Evasion]
    rare_classes: dict[str, RemedyFigures]
    published: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def run(
        cls, train: Flows, tests: Mapping[str, Flows], settings: EvasionSettings, scheduler: str | None
    ) -> Self:
        data, preprocessing = prepare(train, tests)
        kinds, remedies = (*settings.detectors, *DETECTORS), (NOTHING, WEIGHTS, *settings.methods, OWN_GAN)
        found = run_seeds(
            "Training and attacking detectors", attack_detector, data, settings, kinds, scheduler
        )
        return cls(
            settings,
            [Path(flows.source).name for flows in (train, *tests.values())],
            preprocessing,
            {kind: found[kind].scores for kind in DETECTORS},
            {kind: found[kind].retrained_scores for kind in settings.detectors},
            [each for figures in found.values() for each in figures.evasions.values()],
            run_seeds("Generating rows for R2L and U2R", try_remedy, data, settings, remedies, scheduler),
            read_settings(Path(__file__).with_name("published.toml")),
            library_versions(),
        )

    @property
    def tests(self) -> list[str]:
        return list(self.preprocessing.seen)

    def evasion(self, detector: str, attack: str, traffic: str, test: str, stage: str = PLAIN) -> Evasion:
        wanted = detector, attack, traffic, test, stage
        return next(e for e in self.evasions if (e.detector, e.attack, e.traffic, e.test, e.stage) == wanted)

    def strongest(self, detector: str, attack: str, test: str, stage: str) -> Spread:
        """The share called normal with the stronger optimizer."""
        found = (self.evasion(detector, attack, each, test, stage) for each in self.settings.optimizers)
        return max((evasion.called_normal for evasion in found), key=lambda spread: spread.mean)
