"""Hardening adds heads to a model. The main head stays, and all share one false-alarm budget."""

import numpy as np

from nidsmith import progress
from nidsmith.detectors.model import Model
from nidsmith.detectors.scorer import Scorer
from nidsmith.detectors.training import Draft, HeadPlan
from nidsmith.errors import InputError
from nidsmith.executors import open_executor
from nidsmith.robust.guards import guard_plans
from nidsmith.robust.proof import prove
from nidsmith.robust.retraining import ROUNDS, Sparring, retrain
from nidsmith.robust.room import Room
from nidsmith.schema.threat import ThreatModel

# A further head takes false alarms from the others, so it has to add this much detection, as a mean of classes.
_WORTHWHILE = 0.02
# In a smaller class, a row counts as if the class had this many: one more or less is noise.
_STEADY_ROWS = 50


def harden_draft(draft: Draft, threat_model: ThreatModel, seed: int) -> Model:
    """Add guards, and a head from adversarial training if it helps them on validation rows.

    The model's provenance says what was done. Judge the result by an audit on other rows.
    """
    if not draft.examples.labels.any():
        raise InputError(
            f"{draft.flows.source} has no attack rows, and hardening learns from them. Add some."
        )
    plans = guard_plans(draft.examples, threat_model)
    held_out = draft.folds == 0
    sparring = Sparring(
        draft.finish(), threat_model, draft.examples.take(~held_out), draft.examples.take(held_out)
    )
    with progress.task("Hardening"):
        retrained, outcome = _try_retraining(sparring, plans, seed)
        draft = draft.with_heads(*plans, *retrained)
    guards = f"{len(plans)} provable guard{'' if len(plans) == 1 else 's'}"
    return draft.with_step(
        f"Hardened for the threat model {threat_model.name!r} with {guards}. {outcome}"
    ).finish()


def _try_retraining(sparring: Sparring, plans: list[HeadPlan], seed: int) -> tuple[list[HeadPlan], str]:
    random = np.random.default_rng(seed)
    rooms = list(sparring.rooms(sparring.validation, random).values())
    if not rooms or not (sparring.training.labels == 0).any():
        return [], "The rows are too few to validate adversarial training."
    with open_executor() as threads:
        guards = list(threads.map(lambda plan: plan.fit(sparring.training, seed), plans))

    def unproved(model: Model) -> list[Room]:
        return [room.take(np.flatnonzero(~prove(model, room))) for room in rooms]

    def mean_share(counts: list[int]) -> float:
        return float(np.mean(counts / np.maximum([len(room) for room in rooms], _STEADY_ROWS)))

    def evaded(scorers: list[Scorer]) -> float:
        if not scorers:
            return mean_share([len(room) for room in rooms])
        model = sparring.model_of(scorers)
        return mean_share([len(sparring.evasive_rows(model, room, random)) for room in unproved(model)])

    before = evaded(guards)
    if before < _WORTHWHILE:
        return (
            [],
            f"They left adversarial training nothing to gain: {before:.1%} of validation rows evaded them.",
        )
    plan, scorer, added = retrain(sparring, seed, random)
    after = evaded([*guards, scorer])
    kept = after <= before - _WORTHWHILE
    return [plan] * kept, (
        f"With a head from {ROUNDS} rounds of adversarial training on {added:,} evasive rows, {after:.1%} of "
        f"validation rows evaded, against {before:.1%} without, so it was {'kept' if kept else 'left out'}."
    )
