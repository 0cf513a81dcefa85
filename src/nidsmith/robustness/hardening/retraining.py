"""Adversarial training: search a head for evasive rows, fit it on them too, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nidsmith.detectors.boost import boost_trees
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.training import HeadPlan
from nidsmith.executors import open_executor
from nidsmith.model.calibration import set_thresholds
from nidsmith.model.model import Head, Model
from nidsmith.model.scorer import Scorer
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.searches.searching import run_searches
from nidsmith.robustness.searches.state import Donors
from nidsmith.robustness.target import ModelTarget
from nidsmith.schema.threat import ThreatModel

ROUNDS = 3
_SEARCHED_ROWS = 1500
_DONOR_ROWS = 2000
_ATTACK_ROWS, _BENIGN_ROWS = 2000, 40_000
# About what the main head leaves to the others.
_BUDGET_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class AdversarialTraining:
    """Trial heads are fitted on `training`. The benign rows of `validation` set their thresholds."""

    model: Model
    threat_model: ThreatModel
    training: Examples
    validation: Examples

    def model_of(self, scorers: Sequence[Scorer], share: float = _BUDGET_SHARE) -> Model:
        heads = tuple(Head(str(index), "guard", scorer) for index, scorer in enumerate(scorers))
        benign = self.validation.take(self.validation.labels == 0).rows
        budget = share * self.model.provenance.calibration.false_alarms
        heads, _ = set_thresholds(heads, np.array([head.log_odds(benign) for head in heads]), budget)
        return replace(self.model, heads=heads, class_margins=())

    def rooms(self, examples: Examples, random: np.random.Generator) -> dict[int, PerturbationSet]:
        """A sample of each attack class, by label."""
        labels = np.unique(examples.labels[examples.labels > 0]).tolist()
        sample = examples.sample(_SEARCHED_ROWS // max(len(labels), 1), random)
        return {
            k: PerturbationSet.of(
                examples.schema, self.threat_model, examples.classes[k], sample.rows[sample.labels == k]
            )
            for k in labels
        }

    def evasive_rows(
        self, model: Model, rooms: list[PerturbationSet], random: np.random.Generator
    ) -> list[np.ndarray]:
        """For each room, a version that raises no alert of each row that has one, by fresh searches."""
        with open_executor() as threads:
            return list(threads.map(partial(self._search, model), rooms, random.spawn(len(rooms))))

    def _search(self, model: Model, room: PerturbationSet, random: np.random.Generator) -> np.ndarray:
        target, known = ModelTarget(model), random.permutation(np.flatnonzero(self.training.labels == 0))
        known = known[:_DONOR_ROWS]
        donors = Donors.among(target, self.training.rows[known].astype(float), known, room.rows)
        alerts = model.margins(room.rows) > 0
        indices = np.flatnonzero(alerts)
        trial = run_searches(target, room.take(indices), indices, donors, random).trial
        return np.concatenate([room.rows[~alerts], trial.best[trial.evaded]])


def retrain(
    sparring: AdversarialTraining, seed: int, random: np.random.Generator
) -> tuple[HeadPlan, Scorer, int]:
    """The retrained head's plan, that head as fitted on the training rows, and how many rows it gained."""
    training, scorer = sparring.training, sparring.model.heads[0].scorer
    rows, labels = np.zeros((0, len(training.schema.features))), np.zeros(0, int)
    for _ in range(ROUNDS):
        model = sparring.model_of([scorer])
        rooms = sparring.rooms(training, random)
        for label, found in zip(rooms, sparring.evasive_rows(model, [*rooms.values()], random), strict=True):
            rows, labels = np.concatenate([rows, found]), np.append(labels, [label] * len(found)).astype(int)
        scorer = _fit(rows, labels, training, seed)
    return HeadPlan("retrained", "guard", partial(_fit, rows, labels)), scorer, len(rows)


def _fit(evasive: np.ndarray, labels: np.ndarray, examples: Examples, seed: int) -> Scorer:
    random = np.random.default_rng(seed)
    kept = examples.sample([_BENIGN_ROWS] + [_ATTACK_ROWS] * len(examples.classes), random)
    both = kept.plus(evasive, labels, np.ones(len(labels)))
    return boost_trees(both.rows, both.labels > 0, both.weights_against((both.labels == 0).sum()), seed, 100)
