"""The audit of one attack class: prove what can be proved, search the rest, and measure."""

from dataclasses import dataclass

import numpy as np

from nidsmith.model.model import Model
from nidsmith.robustness.findings import ClassFindings
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.proof import prove
from nidsmith.robustness.searches.searching import run_searches, search_again, trim
from nidsmith.robustness.searches.state import Donors, SearchState
from nidsmith.robustness.target import Target
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel

_SMALLER_BUDGETS = (0.5, 0.25, 0.0)
_FEATURE_COUNTS = (0, 1, 2, 3, 5, 8, 13)
_QUERY_COUNTS = (1, 3, 10, 30, 100, 300, 1000)
_BOXES_PER_ROW = 48
# Searching proved rows is futile, but a few are searched all the same, as a check on the proof.
_SPOT_CHECKS = 32


@dataclass(frozen=True, eq=False)
class Auditor:
    """`provable` is the target's model, if it has a proof."""

    target: Target
    provable: Model | None
    schema: Schema
    threat_model: ThreatModel
    donors: Donors

    def audit(
        self,
        attack: str,
        rows: np.ndarray,
        sources: np.ndarray,
        weights: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[ClassFindings, np.ndarray, np.ndarray]:
        """The findings, the evasive rows, and the sources of those."""
        room = PerturbationSet.of(self.schema, self.threat_model, attack, rows)
        clean = self.target.alerts(room.rows, sources)
        proved = self._prove(room, clean, 1)
        checks = random.permutation(np.flatnonzero(proved))[:_SPOT_CHECKS]
        searched = np.concatenate([np.flatnonzero(clean & ~proved), checks])
        outcome = run_searches(self.target, room.take(searched), sources[searched], self.donors, random)
        trial = outcome.trial
        fallen, survived = searched[trial.evaded], clean.copy()
        survived[fallen] = False
        if proved[fallen].any():
            raise AssertionError(f"A search broke the proof for {attack}. This is a bug in nidsmith.")
        proved |= self._prove(room, survived & ~proved, _BOXES_PER_ROW)
        evasive, needed = trim(trial)
        worst = room.rows.copy()
        worst[searched] = trial.best

        def share(rows: np.ndarray) -> float:
            return float(weights[rows].sum() / weights.sum())

        def detected_without(evaded: np.ndarray) -> float:
            return share(np.setdiff1d(np.flatnonzero(clean), evaded))

        def named(rows: np.ndarray) -> float | None:
            names = self.target.names(rows, sources)
            return None if names is None else share(names == attack)

        uses = needed.sum(axis=0)
        findings = ClassFindings(
            rows=len(room),
            clean=share(clean),
            survived=share(survived),
            proved=None if self.provable is None else share(proved),
            called_normal=share(~survived),
            evasion_increase_rate=share(fallen) / (share(clean) or 1),
            available_rows=round(weights.sum()),
            named_clean=named(room.rows),
            named_evaded=named(worst),
            queries=int(trial.queries.sum()),
            by_search={name: detected_without(searched[mask]) for name, mask in outcome.evaded_by.items()},
            by_budget={
                b: detected_without(fallen[own])
                for b, own in self._by_budget(attack, room, trial, random).items()
            },
            by_features_set={k: detected_without(fallen[needed.sum(axis=1) <= k]) for k in _FEATURE_COUNTS},
            by_queries={k: detected_without(fallen[trial.queries[trial.evaded] <= k]) for k in _QUERY_COUNTS},
            leans_on={
                self.schema.names[trial.features[column]]: float(uses[column] / len(fallen))
                for column in np.argsort(-uses, kind="stable")
                if uses[column]
            },
            frozen=room.frozen,
        )
        return findings, evasive, sources[fallen]

    def _prove(self, room: PerturbationSet, wanted: np.ndarray, max_boxes: int) -> np.ndarray:
        proved = np.zeros(len(room), bool)
        if self.provable is not None:
            proved[wanted] = prove(self.provable, room.take(np.flatnonzero(wanted)), max_boxes)
        return proved

    def _by_budget(
        self, attack: str, room: PerturbationSet, trial: SearchState, random: np.random.Generator
    ) -> dict[float, np.ndarray]:
        """Which of the evasive rows fall at each budget. Empty if no amount is finite."""
        half = PerturbationSet.of(self.schema, self.threat_model, attack, room.rows, 0.5)
        if np.array_equal([half.low, half.high], [room.low, room.high], equal_nan=True):
            return {}
        left = np.arange(trial.evaded.sum())
        fallen = {1.0: left}
        for budget in _SMALLER_BUDGETS:
            smaller = PerturbationSet.of(
                self.schema, self.threat_model, attack, trial.room.rows[trial.evaded], budget
            )
            trial = search_again(trial, smaller, random)
            fallen[budget] = left = left[trial.evaded]
        return dict(sorted(fallen.items()))
