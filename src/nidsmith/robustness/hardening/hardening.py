"""Hardening adds heads to a model. The main head stays, and all share one false-alarm budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nidsmith import progress
from nidsmith.detectors.cross_validation import CrossFit
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.training import HeadPlan, ModelBuilder
from nidsmith.errors import InputError
from nidsmith.model.model import Model
from nidsmith.model.scorer import Scorer
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.robustness.hardening.corners import allowed_for, narrowing
from nidsmith.robustness.hardening.guards import fit_guard, guarded_groups
from nidsmith.robustness.hardening.retraining import AdversarialTraining
from nidsmith.robustness.one_hot import with_one_hot
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.tree_bounds import least_log_odds
from nidsmith.schema.threat import ThreatModel

_TIGHT_SHARE, _LEAST_NEED = 0.1, 0.6
# A guard of all classes needs this many times the false alarms of another head.
_SOLE_NEED = 4.0
# One of several guards may seem idle on validation rows, and still prove kinds of attack that they lack.
_MERIT_OF_ONE_OF_SEVERAL = 0.03
_FORECAST_ROWS, _FORECAST_BENIGN_ROWS = 30, 4000
# Adversarial training is tried if it could save this share of the mean class.
_PROMISING = 0.2


def hardened_model(builder: ModelBuilder, threat_model: ThreatModel, seed: int) -> Model:
    """Offer guards to the model, and a head from adversarial training if it helps them on validation rows.

    The model's provenance says what was done. Judge the result by an audit on other rows.
    """
    examples, budget = builder.examples, builder.settings.false_alarms
    if not examples.labels.any():
        raise InputError(
            f"{builder.flows.source} has no attack rows, and hardening learns from them. Add some."
        )
    threat_model = with_one_hot(threat_model, examples.schema, examples.rows)
    without, random = builder.settings.without_heads, np.random.default_rng(seed)
    groups = {} if "guard" in without else guarded_groups(examples, threat_model)
    plans = [
        HeadPlan(name, "guard", partial(fit_guard, threat_model, groups[name], budget)) for name in groups
    ]
    with progress.task("Hardening"):
        builder = builder.with_heads(*plans)
        guards = [builder.heads[plan] for plan in plans]
        needs = _needs(builder, guards, list(groups.values()))
        merit = _MERIT_OF_ONE_OF_SEVERAL if len(plans) > 1 else 0.0
        needy = {plan: replace(plan, need=need, merit=merit) for plan, need in zip(plans, needs, strict=True)}
        heads = {needy.get(plan, plan): fit for plan, fit in builder.heads.items()}
        unseen = {needy.get(plan, plan): feature for plan, feature in builder.unseen.items()}
        builder = replace(builder, heads=heads, unseen=unseen)
        outcome = "Adversarial training was not tried: it would have had next to nothing to add."
        if "retrained" in without:
            outcome = "Adversarial training was switched off."
        elif _left_to_retraining(examples, threat_model, guards, budget, random) >= _PROMISING:
            parts = builder.validation.training(0), builder.validation.validation(0)
            training = AdversarialTraining(builder.finish(), threat_model, *parts, random)
            retrained, outcome = training.offer([guard.copies[0] for guard in guards], seed)
            builder = builder.with_heads(*retrained)
        added = f"{len(plans)} provable guard{'' if len(plans) == 1 else 's'}"
        step = f"Hardened for the threat model {threat_model.name!r}, with {added} on offer. {outcome}"
        model = builder.with_step(step).finish(partial(_least_scores, threat_model))
    return replace(model, threat_model=threat_model)


def _least_scores(threat_model: ThreatModel, scorers: Sequence[Scorer], attacks: Examples) -> np.ndarray:
    """Every other row meets the weakest attacker: a head that withstands only that one has worth too."""
    least, attackers = np.full((len(scorers), len(attacks)), -np.inf), narrowing(threat_model, attacks.schema)
    for first, attacker in enumerate((attackers[0], attackers[-1])):
        boxes = Boxes.around(allowed_for(attacks.take(np.arange(first, len(attacks), 2)), attacker))
        for row, scorer in zip(least, scorers, strict=True):
            if isinstance(scorer, TreeEnsemble):
                row[first::2] = least_log_odds(scorer, boxes)[0]
    return least


def _needs(builder: ModelBuilder, guards: list[CrossFit], groups: list[list[int]]) -> list[float]:
    """Guards get false alarms in proportion to what they miss with few.

    A threshold deep among benign scores is the first to fail when traffic drifts, so none is set idly.
    """
    if len(guards) == 1:
        return [_SOLE_NEED]
    labels = np.where(builder.validation.measured, builder.examples.labels, -1)

    def missed(guard: CrossFit, own: list[int]) -> float:
        scores = guard.held_out[:, 0]
        cut = np.quantile(scores[labels == 0], 1 - _TIGHT_SHARE * builder.settings.false_alarms)
        return float(np.mean([np.mean(scores[labels == k] <= cut) if k in labels else 1.0 for k in own]))

    misses = list(map(missed, guards, groups, strict=True))
    return [max(miss / max(misses), _LEAST_NEED) if any(misses) else 1.0 for miss in misses]


def _left_to_retraining(
    examples: Examples,
    threat_model: ThreatModel,
    guards: list[CrossFit],
    false_alarms: float,
    random: np.random.Generator,
) -> float:
    """The share of the mean class whose boxes only features that no guard reads keep apart from benign rows.

    Other rows are within the guards' grasp, or can hide among more benign rows than the budget pays for.
    """
    some = examples.sample([_FORECAST_BENIGN_ROWS] + [_FORECAST_ROWS] * len(examples.classes), random)
    attacks, benign = some.take(some.labels > 0), some.take(some.labels == 0).rows
    boxes = Boxes.around(allowed_for(attacks, threat_model))
    trees = [guard.scorer for guard in guards if isinstance(guard.scorer, TreeEnsemble)]
    read = {int(column) for scorer in trees for column in scorer.features_used}
    inside, apart = np.ones((len(boxes), len(benign)), bool), []
    for columns in (read, set(range(benign.shape[1])) - read):
        for k in columns:
            low, high = (ends[:, k, None].astype(np.float32) for ends in (boxes.low, boxes.high))
            inside &= ~((benign[:, k] < low) | (benign[:, k] > high))
        apart.append(inside.mean(axis=1) <= false_alarms / len(examples.classes))
    return float(np.average(apart[1] & ~apart[0], weights=1 / np.bincount(attacks.labels)[attacks.labels]))
