"""Adversarial training: search a head for evasive rows, fit it on them too, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.detectors.training import HeadPlan
from nidsmith.model.calibration import set_thresholds
from nidsmith.model.model import Head, Model
from nidsmith.model.scorer import Scorer
from nidsmith.robustness.hardening.corners import allowed_for
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.robustness.proof.proof import prove
from nidsmith.robustness.searches import borrowed, guided
from nidsmith.robustness.searches.state import Donors, SearchState
from nidsmith.robustness.target import ModelTarget
from nidsmith.schema.threat import ThreatModel

_MOST_ROUNDS = 3
_SEARCHED_ROWS, _DONOR_ROWS = 1000, 2000
_ATTACK_ROWS, _BENIGN_ROWS = 2000, 20_000
# About what the main head leaves to the others.
_BUDGET_SHARE = 0.5
# A further head takes false alarms from the others, so it must add this much detection to the mean class.
_WORTHWHILE = 0.02
# In a smaller class, a row counts as if the class had this many: one more or less is noise.
_STEADY_ROWS = 50


@dataclass(frozen=True, eq=False)
class AdversarialTraining:
    """Heads are fitted on `training`, and judged on `validation`, whose benign rows set their thresholds."""

    model: Model
    threat_model: ThreatModel
    training: Examples
    validation: Examples
    random: np.random.Generator

    def offer(self, guards: Sequence[Scorer], seed: int) -> tuple[list[HeadPlan], str]:
        """The retrained head's plan if it helps these guards, and a sentence on why."""
        judged = self._attacks(self.validation)
        if not len(judged):
            return [], "The rows are too few to validate adversarial training."

        def evaded(scorers: Sequence[Scorer]) -> float:
            fallen = judged.labels[self._search(scorers, judged)[0]]
            sizes = np.bincount(judged.labels)
            return float((1 / np.maximum(sizes, _STEADY_ROWS))[fallen].sum() / np.count_nonzero(sizes))

        before = after = evaded(guards) if guards else 1.0
        scorer, rounds = self.model.heads[0].scorer, 0
        rows, labels = np.zeros((0, len(self.training.schema.features))), np.zeros(0, int)
        while rounds < _MOST_ROUNDS and after >= _WORTHWHILE:
            attacks, last, rounds = self._attacks(self.training), after, rounds + 1
            fallen, evasive = self._search([scorer], attacks)
            rows, labels = np.concatenate([rows, evasive]), np.append(labels, attacks.labels[fallen])
            scorer = _fit(rows, labels, self.training, seed)
            # The first head falls to what it was not shown, so it takes two rounds to tell.
            if (after := evaded([*guards, scorer])) > last - _WORTHWHILE and rounds > 1:
                break
        kept = after <= before - _WORTHWHILE
        return [HeadPlan("retrained", "guard", partial(_fit, rows, labels), merit=before - after)] * kept, (
            f"With a head from adversarial training on {len(rows):,} evasive rows, {after:.1%} of validation "
            f"rows evaded, against {before:.1%} without, so it was {'offered too' if kept else 'left out'}."
        )

    def _attacks(self, examples: Examples) -> Examples:
        some = examples.take(examples.labels > 0)
        some = some.thinned(_SEARCHED_ROWS, self.random) if len(some) else some
        return some.take(np.argsort(some.labels, kind="stable"))

    def _search(self, scorers: Sequence[Scorer], attacks: Examples) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the attacks that have a version which none of the scorers finds, and those versions."""
        heads = tuple(Head(str(index), "guard", scorer) for index, scorer in enumerate(scorers))
        benign = self.validation.take(self.validation.labels == 0).rows
        budget = _BUDGET_SHARE * self.model.provenance.calibration.false_alarms
        heads, _ = set_thresholds(heads, np.array([head.log_odds(benign) for head in heads]), budget)
        target = ModelTarget(replace(self.model, heads=heads, class_margins=()))
        allowed = allowed_for(attacks, self.threat_model)
        known = self.random.permutation(np.flatnonzero(self.training.labels == 0))[:_DONOR_ROWS]
        donors = Donors.among(target, self.training.rows[known].astype(float), known, allowed.rows)
        state = SearchState(target, allowed, np.arange(len(allowed)), donors, attacks.labels)
        state.evaded |= state.scores <= 0
        state.closed |= prove(target.model, Boxes.around(allowed))
        borrowed.search(state, self.random)
        guided.search(state, self.random)
        return state.evaded, state.best[state.evaded]


def _fit(evasive: np.ndarray, labels: np.ndarray, examples: Examples, seed: int) -> Scorer:
    random = np.random.default_rng(seed)
    kept = examples.sample([_BENIGN_ROWS] + [_ATTACK_ROWS] * len(examples.classes), random)
    both = kept.plus(evasive, labels, np.ones(len(labels)))
    return boost_trees(both.rows, both.labels > 0, both.weights_against((both.labels == 0).sum()), seed, 100)
