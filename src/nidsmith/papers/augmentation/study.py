"""The whole paper: its grid of generators, multiples and seeds under both protocols."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from nidsmith.evaluation.metrics import Metrics
from nidsmith.model.provenance import library_versions
from nidsmith.papers.augmentation.closeness import Closeness
from nidsmith.papers.augmentation.preparation import PROTOCOLS, Prepared, prepare
from nidsmith.papers.augmentation.result import (
    AugmentationReproduction,
    Generated,
    Likeness,
    Protocol,
    Scored,
)
from nidsmith.papers.augmentation.settings import AugmentationSettings
from nidsmith.papers.augmentation.trial import VALIDATORS, Outcome, Trial, run_baseline, run_trial
from nidsmith.papers.grid import run_grid
from nidsmith.papers.scores import Scores, Spread
from nidsmith.records import read_settings
from nidsmith.table.flows import Flows


def study_augmentation(
    flows: Flows, settings: AugmentationSettings, scheduler: str | None = None
) -> AugmentationReproduction:
    published, seeds = read_settings(Path(__file__).with_name("published.toml")), settings.seeds
    data, dataset = prepare(flows, seeds, published)
    del flows  # Two gigabytes, for the full dataset.
    baselines = run_grid("Training the baseline", _baseline, data, product(PROTOCOLS, seeds), scheduler)
    shared = data, list(published["cosines"]), settings.multiples
    cells = product(PROTOCOLS, settings.methods, seeds)
    trials = run_grid("Training GANs and forests", _trial, shared, cells, scheduler)
    protocols = {
        protocol: Protocol(
            baselines[protocol, seeds[0]][0],
            Scores.of([baselines[protocol, seed][1] for seed in seeds]),
            {
                method: _generated([trials[protocol, method, seed] for seed in seeds])
                for method in settings.methods
            },
        )
        for protocol in PROTOCOLS
    }
    return AugmentationReproduction(settings, dataset, protocols, published, library_versions())


def _baseline(data: Prepared, cell: tuple[str, int]) -> tuple[tuple[str, ...], Metrics]:
    return run_baseline(data, *cell)


def _trial(shared: tuple[Prepared, list[str], tuple[int, ...]], cell: tuple[str, str, int]) -> Trial:
    return run_trial(*shared, *cell)


def _generated(runs: Sequence[Trial]) -> Generated:
    first = runs[0]
    return Generated(
        first.segments,
        {name: _likeness([run.closeness[name] for run in runs]) for name in first.closeness},
        {name: _scored([run.validation[name] for run in runs]) for name in VALIDATORS},
        {multiple: _scored([run.multiples[multiple] for run in runs]) for multiple in first.multiples},
    )


def _likeness(runs: Sequence[Closeness]) -> Likeness:
    return Likeness(
        Spread.of(run.by_rank for run in runs),
        Spread.of(run.at_random for run in runs),
        Spread.of(run.real_at_random for run in runs),
        runs[0].real_sums,
        runs[0].generated_sums,
    )


def _scored(runs: Sequence[Outcome]) -> Scored:
    on_generated = [run.on_generated for run in runs if run.on_generated]
    return Scored(Scores.of(on_generated) if on_generated else None, Scores.of([run.on_real for run in runs]))
