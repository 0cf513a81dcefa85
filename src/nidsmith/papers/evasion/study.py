"""The whole paper: its grid of detectors, attacks and seeds, and the figures that come of it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nidsmith.evaluation.metrics import Metrics
from nidsmith.model.provenance import library_versions
from nidsmith.papers.evasion.contest import FRESH, ORIGINAL, REPLAYED, Contest, Round, hold_contest
from nidsmith.papers.evasion.preparation import Prepared, prepare
from nidsmith.papers.evasion.rare_classes import NOTHING, OWN_GAN, WEIGHTS, Remedied, try_remedy
from nidsmith.papers.evasion.result import Evasion, EvasionReproduction, Remedy
from nidsmith.papers.evasion.settings import DETECTORS, EvasionSettings
from nidsmith.papers.grid import run_grid
from nidsmith.papers.scores import Scores, Spread
from nidsmith.records import read_settings
from nidsmith.table.flows import Flows


def study_evasion(
    train: Flows, tests: Mapping[str, Flows], settings: EvasionSettings, scheduler: str | None = None
) -> EvasionReproduction:
    data, preprocessing = prepare(train, tests)
    seeds, shared = settings.seeds, (data, settings)
    remedies = (NOTHING, WEIGHTS, *settings.methods, OWN_GAN)
    cells = [(kind, seed) for kind in dict.fromkeys([*settings.detectors, *DETECTORS]) for seed in seeds]
    contests = run_grid("Training and attacking detectors", _contest, shared, cells, scheduler)
    cells = [(remedy, seed) for remedy in remedies for seed in seeds]
    remedied = run_grid("Generating rows for R2L and U2R", _remedy, shared, cells, scheduler)
    runs = {kind: [contests[kind, seed] for seed in seeds] for kind in DETECTORS}
    return EvasionReproduction(
        settings,
        [Path(flows.source).name for flows in (train, *tests.values())],
        preprocessing,
        {kind: _by_part([run.scores for run in runs[kind]]) for kind in DETECTORS},
        {kind: _by_part([run.retrained_scores for run in runs[kind]]) for kind in settings.detectors},
        [_evasion(kind, each, runs[kind]) for kind in settings.detectors for each in runs[kind][0].tallies],
        {
            remedy: Remedy(
                _by_part([remedied[remedy, seed].likeliest for seed in seeds]),
                _by_part([remedied[remedy, seed].at_budget for seed in seeds]),
            )
            for remedy in remedies
        },
        _published(),
        library_versions(),
    )


def _contest(shared: tuple[Prepared, EvasionSettings], cell: tuple[str, int]) -> Contest:
    return hold_contest(*shared, *cell)


def _remedy(shared: tuple[Prepared, EvasionSettings], cell: tuple[str, int]) -> Remedied:
    return try_remedy(*shared, *cell)


def _published() -> dict[str, Any]:
    return read_settings(Path(__file__).with_name("published.toml"))


def _by_part(runs: Sequence[Mapping[str, Metrics]]) -> dict[str, Scores]:
    return {part: Scores.of([run[part] for run in runs]) for part in runs[0]}


def _evasion(kind: str, each: Round, runs: Sequence[Contest]) -> Evasion:
    unchanged = each._replace(stage=FRESH if each.stage == REPLAYED else each.stage, traffic=ORIGINAL)
    tallies = [run.tallies[each] for run in runs]
    before = [run.tallies[unchanged].detection_rate for run in runs]
    increases = [
        1 - tally.detection_rate / rate if rate and each.traffic != ORIGINAL else math.nan
        for tally, rate in zip(tallies, before, strict=True)
    ]
    return Evasion(
        kind,
        *each,
        np.mean([tally.called for tally in tallies], axis=0).tolist(),
        Spread.of(tally.detection_rate for tally in tallies),
        Spread.of(increases),
        Spread.of(tally.called[0] / sum(tally.called) for tally in tallies),
    )
