"""Hardening adds heads to a model. The main head stays, and all share one false-alarm budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nidsmith import progress
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.training import HeadPlan, ModelBuilder
from nidsmith.errors import InputError
from nidsmith.executors import open_executor
from nidsmith.model.model import Model
from nidsmith.model.scorer import Scorer
from nidsmith.model.trees import TreeEnsemble
from nidsmith.robustness.hardening.guards import fit_guard, guarded_groups
from nidsmith.robustness.hardening.retraining import ROUNDS, AdversarialTraining, retrain
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.proof import prove
from nidsmith.robustness.proof.tree_bounds import least_log_odds
from nidsmith.schema.threat import ThreatModel

# A further head takes false alarms from the others, so it must add this much detection to the mean class.
_WORTHWHILE = 0.02
_TIGHT_SHARE, _LEAST_WEIGHT = 0.1, 0.25
# In a smaller class, a row counts as if the class had this many: one more or less is noise.
_STEADY_ROWS = 50


def hardened_model(builder: ModelBuilder, threat_model: ThreatModel, seed: int) -> Model:
    """Add guards, and a head from adversarial training if it helps them on validation rows.

    The model's provenance says what was done. Judge the result by an audit on other rows.
    """
    if not builder.examples.labels.any():
        raise InputError(
            f"{builder.flows.source} has no attack rows, and hardening learns from them. Add some."
        )
    groups, random = guarded_groups(builder.examples, threat_model), np.random.default_rng(seed)
    fits = [partial(fit_guard, threat_model, labels) for labels in groups.values()]
    training, validation = builder.validation.training(0), builder.validation.validation(0)
    sparring = AdversarialTraining(builder.finish(), threat_model, training, validation)
    with progress.task("Hardening"), open_executor() as threads:
        guards = list(threads.map(lambda fit: fit(training, seed), fits))
        rooms = sparring.rooms(validation, random)
        weights = _weights(
            sparring, guards, [[rooms[k] for k in own if k in rooms] for own in groups.values()]
        )
        plans = [HeadPlan(name, "guard", fit, w) for name, fit, w in zip(groups, fits, weights, strict=True)]
        retrained, outcome = _try_retraining(sparring, guards, list(rooms.values()), seed, random)
        builder = builder.with_heads(*plans, *retrained)
    added = f"{len(plans)} provable guard{'' if len(plans) == 1 else 's'}"
    return builder.with_step(
        f"Hardened for the threat model {threat_model.name!r}, with {added} on offer. {outcome}"
    ).finish(partial(_least_scores, threat_model))


def _least_scores(threat_model: ThreatModel, scorers: Sequence[Scorer], attacks: Examples) -> np.ndarray:
    least = np.full((len(scorers), len(attacks)), -np.inf)
    for label in np.unique(attacks.labels):
        own = attacks.labels == label
        allowed = PerturbationSet.of(attacks.schema, threat_model, attacks.classes[label], attacks.rows[own])
        boxes = Boxes.around(allowed)
        for row, scorer in zip(least, scorers, strict=True):
            if isinstance(scorer, TreeEnsemble):
                row[own] = least_log_odds(scorer, boxes)[0]
    return least


def _mean_share(counts: list[int], rooms: list[PerturbationSet]) -> float:
    shares = [count / max(len(room), _STEADY_ROWS) for count, room in zip(counts, rooms, strict=True)]
    return float(np.mean(shares))


def _weights(
    sparring: AdversarialTraining, guards: list[Scorer], own_rooms: list[list[PerturbationSet]]
) -> list[float]:
    """Guards get false alarms in proportion to what they miss with few.

    A threshold deep among benign scores is the first to fail when traffic drifts, so none is set idly.
    """

    def missed(guard: Scorer, rooms: list[PerturbationSet]) -> float:
        model = sparring.model_of([guard], _TIGHT_SHARE)
        return _mean_share([(~prove(model, room)).sum() for room in rooms], rooms) if rooms else 1.0

    misses = list(map(missed, guards, own_rooms))
    return [max(miss / max(misses), _LEAST_WEIGHT) if any(misses) else 1.0 for miss in misses]


def _try_retraining(
    sparring: AdversarialTraining,
    guards: list[Scorer],
    rooms: list[PerturbationSet],
    seed: int,
    random: np.random.Generator,
) -> tuple[list[HeadPlan], str]:
    """The retrained head's plan, if it is kept, and a sentence on why."""
    if not rooms:
        return [], "The rows are too few to validate adversarial training."

    def evaded(scorers: list[Scorer]) -> float:
        model = sparring.model_of(scorers)
        unproved = [room.take(np.flatnonzero(~prove(model, room))) for room in rooms]
        return _mean_share([*map(len, sparring.evasive_rows(model, unproved, random))], rooms)

    before = evaded(guards) if guards else 1.0
    if before < _WORTHWHILE:
        return [], f"Adversarial training had nothing to gain: {before:.1%} of validation rows evaded."
    plan, scorer, added = retrain(sparring, seed, random)
    after = evaded([*guards, scorer])
    kept = after <= before - _WORTHWHILE
    return [replace(plan, merit=before - after)] * kept, (
        f"With a head from {ROUNDS} rounds of adversarial training on {added:,} evasive rows, {after:.1%} of "
        f"validation rows evaded, against {before:.1%} without, so it was {'kept' if kept else 'left out'}."
    )
