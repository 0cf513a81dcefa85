"""The whole paper: its grid of generators, multiples and seeds under both protocols."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from nidsmith.model.provenance import library_versions
from nidsmith.papers.augmentation.preparation import PROTOCOLS, PUBLISHED, RowCounts, prepare
from nidsmith.papers.augmentation.settings import AugmentationSettings
from nidsmith.papers.augmentation.trial import ProtocolFigures, run_baseline, run_trial
from nidsmith.papers.seeds import run_seeds
from nidsmith.table.flows import Flows


@dataclass(frozen=True, repr=False)
class AugmentationStudy:
    """`protocols` are "as published" and "held out". `published` holds the paper's own figures."""

    settings: AugmentationSettings
    dataset: RowCounts
    protocols: dict[str, ProtocolFigures]
    published: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def run(cls, flows: Flows, settings: AugmentationSettings, scheduler: str | None = None) -> Self:
        data, dataset = prepare(flows, settings.seeds, PUBLISHED)
        del flows  # Two gigabytes, for the full dataset.
        protocols = run_seeds("Training the baseline", run_baseline, data, settings, PROTOCOLS, scheduler)
        cells = product(PROTOCOLS, settings.methods)
        trials = run_seeds("Training GANs and forests", run_trial, data, settings, cells, scheduler)
        for (protocol, method), figures in trials.items():
            protocols[protocol].methods[method] = figures
        return cls(settings, dataset, protocols, PUBLISHED, library_versions())
