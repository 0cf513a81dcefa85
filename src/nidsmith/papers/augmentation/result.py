"""What `reproduce augmentation` returns. Lists of features, segments and sums are the first seed's."""

from dataclasses import dataclass
from typing import Any

from nidsmith.papers.augmentation.preparation import Dataset
from nidsmith.papers.augmentation.settings import AugmentationSettings
from nidsmith.papers.scores import Scores, Spread
from nidsmith.report.document import Document
from nidsmith.report.result import Result


@dataclass(frozen=True)
class Likeness:
    """`closeness.Closeness` over the seeds."""

    by_rank: Spread
    at_random: Spread
    real_at_random: Spread
    real_sums: list[float]
    generated_sums: list[float]


@dataclass(frozen=True)
class Scored:
    on_generated: Scores | None
    on_real: Scores


@dataclass(frozen=True)
class Generated:
    segments: tuple[int, ...]
    likeness: dict[str, Likeness]
    validation: dict[str, Scored]
    multiples: dict[int, Scored]


@dataclass(frozen=True)
class Protocol:
    features: tuple[str, ...]
    baseline: Scores
    methods: dict[str, Generated]


@dataclass(frozen=True, repr=False)
class AugmentationReproduction(Result):
    """`protocols` are "as published" and "held out". `published` holds the paper's own figures."""

    settings: AugmentationSettings
    dataset: Dataset
    protocols: dict[str, Protocol]
    published: dict[str, Any]
    versions: dict[str, str]

    def document(self) -> Document:
        from nidsmith.papers.augmentation.report import document

        return document(self)
