"""From flows to a Model: fit heads by cross-validation, and set their thresholds on held-out scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nidsmith.detectors.cross_validation import CrossFit, CrossValidation, Maker
from nidsmith.detectors.elsewhere import ShiftedBenign
from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.detectors.head_selection import HeadSelection
from nidsmith.detectors.learners import novelty
from nidsmith.detectors.registry import Fit, learner
from nidsmith.detectors.unseen import ABSTAINING_ROLES, unseen_instants
from nidsmith.executors import open_executor
from nidsmith.features.home import home_keys, learn_home
from nidsmith.model.baseline import Baseline
from nidsmith.model.calibration import set_thresholds, shared_for_elsewhere
from nidsmith.model.episode_part import EpisodePart
from nidsmith.model.model import Head, HeadRole, Model, attack_scores
from nidsmith.model.provenance import Provenance, library_versions
from nidsmith.model.scorer import Scorer, attack_log_odds
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.thresholds import class_margin
from nidsmith.phrases import listing
from nidsmith.table.arrays import with_categories
from nidsmith.table.flows import Flows, concat
from nidsmith.table.keys import fingerprint, occurs_once, row_keys
from nidsmith.table.labelled import require_labelled, require_trainable
from nidsmith.table.sampling import weighted_sample
from nidsmith.table.splits import assign_folds

FOLDS = 4
# From this many rows on, one fold sets the thresholds if it can be expected to hold this many false alarms.
_MANY_ROWS, _AMPLE_ALARMS = 200_000, 50
_JUDGED_ROWS_PER_CLASS = 2000
_COMMON_ROWS, _TELLING_ROWS = 5, 10

# For scorers and attack rows: the least log-odds that each gives to any allowed change of each row.
LeastScores = Callable[[Sequence[Scorer], Examples], np.ndarray]


@dataclass(frozen=True)
class HeadPlan:
    """A head that is offered to a model. `HeadSelection` explains its `need` and its `merit`."""

    name: str
    role: HeadRole
    fit: Fit
    need: float = 1.0
    merit: float = 0.0


NOVELTY = HeadPlan("novelty", "novelty", novelty.fit, merit=0.1)


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    """A model in the making: rows and then heads can be added, and `finish` sets the thresholds.

    `flows` are the real rows. If only some of the benign ones are like the traffic that the model will
    meet, `threshold_rows` is their mask. `unseen` has the heads that were fitted on no flow without a
    duration, with that feature's place. No threshold is so low that `shifted_benign` rows pass it often.
    """

    flows: Flows
    settings: TrainingSettings
    validation: CrossValidation
    heads: dict[HeadPlan, CrossFit] = field(default_factory=dict)
    namer: Scorer | None = None
    held_out_names: np.ndarray | None = None
    threshold_rows: np.ndarray | None = None
    steps: tuple[str, ...] = ()
    unseen: dict[HeadPlan, int] = field(default_factory=dict)
    episodes: EpisodePart | None = None
    shifted_benign: ShiftedBenign | None = None

    @classmethod
    def of(cls, flows: Flows, settings: TrainingSettings, network: Flows | None = None) -> ModelBuilder:
        """With no head yet. Made-up rows among `flows` are fitted on, but set no threshold.

        The benign rows of another `network` join them, and set the thresholds alone.
        """
        sides = [require_labelled(flows), *([network] if network else [])]
        flows = require_trainable(concat(sides))
        real, schema = flows.observed(), with_categories(flows.schema, flows.features)
        examples = examples_from(real, schema, tuple(flows.class_counts()))
        folds = _folds([side.observed() for side in sides], settings)
        validation = CrossValidation(examples, folds, settings.seed, settings.class_weights)
        if len(real) < len(flows):
            made = flows.take((flows.tags["origin"] != "observed").to_numpy())
            # At full strength against fewer real rows, they would raise every held-out score.
            validation = validation.with_made_up(
                lambda seen: made.take(np.random.default_rng(seen.sum()).random(len(made)) < seen.mean())
            )
        own = np.arange(len(real)) >= len(real) - len(network) if network else None
        return cls(real, settings, validation, threshold_rows=own)

    @property
    def examples(self) -> Examples:
        return self.validation.examples

    def with_made_up(self, make: Maker) -> ModelBuilder:
        """With rows that heads are fitted on from here on."""
        return replace(self, validation=self.validation.with_made_up(make))

    def with_detector(self, also_named: Examples | None = None) -> ModelBuilder:
        """With the main head and the namer or, if all rows are benign, a novelty head.

        The namer also learns from `also_named`: made-up attacks that only another head will find.
        """
        if len(self.examples.classes) == 1:
            return self.with_heads(NOVELTY)
        chosen = learner(self.settings)
        fit_namer = chosen.fit_namer if len(self.examples.classes) > 2 else None
        with open_executor() as pool:
            named = self.validation.training()
            if also_named:
                named = named.plus(also_named.rows, also_named.labels, also_named.weights)
            naming = fit_namer and pool.submit(fit_namer, named, self.settings.seed)
            builder = self.with_heads(HeadPlan("main", "main", chosen.fit))
            builder = replace(builder, namer=naming.result() if naming else None)
        if self.settings.benign_share is None:
            return builder
        main = next(iter(builder.heads.values()))
        return replace(builder, held_out_names=held_out_names(self.validation, main, fit_namer))

    def with_heads(self, *plans: HeadPlan) -> ModelBuilder:
        fits = self.validation.fit([plan.fit for plan in plans])
        place = unseen_instants(self.validation)
        unseen = {plan: place for plan in plans if place is not None and plan.role in ABSTAINING_ROLES}
        return replace(
            self, heads=self.heads | dict(zip(plans, fits, strict=True)), unseen=self.unseen | unseen
        )

    def with_step(self, description: str) -> ModelBuilder:
        """With a line for the model's provenance."""
        return replace(self, steps=(*self.steps, description))

    def finish(self, least_scores: LeastScores | None = None) -> Model:
        """The model with the heads that earn a share, by what they detect or, given `least_scores`, prove."""
        measured, labels = self.validation.measured, self.examples.labels
        ordinary = (labels == 0) & (True if self.threshold_rows is None else self.threshold_rows)
        benign = measured & ordinary
        keys = row_keys(self.examples.rows)
        scores = self._held_out_scores(keys, benign)
        if self.shifted_benign:
            fits = [(plan.role, fit) for plan, fit in self.heads.items()]
            floors = self.shifted_benign.floors(fits, self.settings.false_alarms)
            scores = np.maximum(scores, floors[:, None])
        used = benign | (measured & (labels > 0))
        shares = self._shares(scores, benign, least_scores)
        offered = [
            Head(plan.name, plan.role, fit.scorer, share=float(share))
            for (plan, fit), share in zip(self.heads.items(), shares, strict=True)
        ]
        heads = tuple(
            head.abstaining_without(self.unseen[plan]) if plan in self.unseen else head
            for plan, head in zip(self.heads, offered, strict=True)
            if head.share
        )
        heads = heads if self.threshold_rows is None else shared_for_elsewhere(heads)
        heads, calibration = set_thresholds(heads, scores[shares > 0][:, benign], self.settings.false_alarms)
        left_out = listing(repr(head.name) for head in offered if not head.share)
        step = (
            f"Left out the heads that did not earn a share of the false alarms on held-out rows: {left_out}."
        )
        attacks = scores[shares > 0][:, measured & (labels > 0)]
        found = attacks > np.array([head.threshold for head in heads])[:, None]
        own = self.flows if self.threshold_rows is None else self.flows.take(self.threshold_rows)
        provenance = Provenance(
            self.settings,
            calibration,
            self.flows.class_counts(),
            fingerprint(self.examples.rows),
            self.flows.layout,
            (*self.steps, step) if left_out else self.steps,
            library_versions(),
            float(occurs_once(keys[labels == 0]).mean()),
            is_blind=found.shape[1] >= _TELLING_ROWS and not found.any(),
            home=home_keys(learn_home(own)),
        )
        staged = (
            [name for name in self.episodes.classes if name not in self.examples.classes]
            if self.episodes
            else []
        )
        return Model(
            self.examples.schema,
            (*self.examples.classes, *staged),
            heads,
            self.namer,
            self._class_margins(scores[0] - heads[0].threshold, used) + (0.0,) * len(staged),
            Baseline.of(self.examples.take(ordinary).rows),
            provenance,
            np.unique(keys),
            episodes=self.episodes,
        )

    def held_out_alerts(self, model: Model) -> np.ndarray:
        """Which measured examples raise an alert in cross-validation, at the thresholds of `model`.

        Thresholds of single classes are not applied.
        """
        held_out = {plan.name: attack_log_odds(fit.held_out) for plan, fit in self.heads.items()}
        return np.any([held_out[head.name] > head.threshold for head in model.heads], axis=0)

    def _held_out_scores(self, keys: np.ndarray, benign: np.ndarray) -> np.ndarray:
        """Heads by rows. A benign row that alone could break the budget counts as the saved head scores it.

        That head and its copies differ a little, which for so common a row decides between none and all.
        """
        scores = np.array([attack_log_odds(fit.held_out) for fit in self.heads.values()])
        rows = np.flatnonzero(benign)
        _, kind, counts = np.unique(keys[rows], return_inverse=True, return_counts=True)
        common = rows[counts[kind] > max(self.settings.false_alarms * len(rows), _COMMON_ROWS)]
        if len(common):
            repeated = self.examples.take(common).rows
            saved = [attack_log_odds(fit.scorer.predict(repeated)) for fit in self.heads.values()]
            scores[:, common] = np.maximum(scores[:, common], saved)
        return scores

    def _shares(self, scores: np.ndarray, benign: np.ndarray, least_scores: LeastScores | None) -> np.ndarray:
        if len(self.heads) == 1 or all(plan.role == "episode" for plan in self.heads):
            return np.full(len(self.heads), 1 / len(self.heads))
        examples, folds = self.examples, self.validation.folds
        attacks = np.flatnonzero(self.validation.measured & (examples.labels > 0))
        tickets = np.random.default_rng(self.settings.seed).random(len(attacks))
        kept, weights = weighted_sample(
            examples.labels[attacks], _JUDGED_ROWS_PER_CLASS, tickets, examples.weights[attacks]
        )
        attacks, least = attacks[kept], np.full((len(self.heads), len(kept)), -np.inf)
        for fold in np.unique(folds[attacks]) if least_scores else ():
            own, copies = folds[attacks] == fold, [fit.copies[fold] for fit in self.heads.values()]
            least[:, own] = least_scores and least_scores(copies, examples.take(attacks[own]))
        return HeadSelection(
            scores[:, benign],
            scores[:, attacks],
            least,
            examples.labels[attacks],
            weights,
            np.array([plan.need for plan in self.heads]),
            np.array([plan.merit for plan in self.heads]),
            self.settings.false_alarms,
            required=self._heads_of("travelling", "episode"),
            extras=self._heads_of("guard", "novelty") - {0},
        ).shares()

    def _heads_of(self, *roles: HeadRole) -> frozenset[int]:
        return frozenset(index for index, plan in enumerate(self.heads) if plan.role in roles)

    def _class_margins(self, margins: np.ndarray, used: np.ndarray) -> tuple[float, ...]:
        attack_classes = range(1, len(self.examples.classes))
        if self.held_out_names is None or self.settings.benign_share is None:
            return (0.0,) * len(attack_classes)
        margins, labels, weights = margins[used], self.examples.labels[used], self.examples.weights[used]
        named = np.where(margins > 0, self.held_out_names[used], 0)
        totals, share = np.bincount(labels, weights, len(self.examples.classes)), self.settings.benign_share
        weights[labels == 0] *= share / (1 - share) * totals[1:].sum() / totals[0]
        return tuple(
            class_margin(margins[named == k], labels[named == k] == k, weights[named == k], totals[k])
            for k in attack_classes
        )


def held_out_names(validation: CrossValidation, main: CrossFit, fit_namer: Fit | None) -> np.ndarray:
    """For each measured row, the attack class that fits it best."""
    if fit_namer and len(validation.examples.classes) > 2:
        return 1 + replace(validation, final=False).fit([fit_namer])[0].held_out.argmax(axis=1)
    everyone = np.ones(len(main.held_out), bool)
    return 1 + attack_scores(None, validation.examples.rows, main.held_out, everyone).argmax(axis=1)


def _folds(sides: list[Flows], settings: TrainingSettings) -> np.ndarray:
    """Each network is divided apart. The last sets the thresholds.

    A large table is fitted twice instead of five times, unless single classes need thresholds too.
    """
    parts = [assign_folds(side, FOLDS, settings.seed) for side in sides]
    alarms = (sides[-1].is_class(sides[-1].benign) & (parts[-1] == 0)).sum() * settings.false_alarms
    folds = np.concatenate(parts)
    is_ample = len(folds) >= _MANY_ROWS and alarms >= _AMPLE_ALARMS and settings.benign_share is None
    return np.where(folds > 0, -1, folds) if is_ample else folds


def fit_model(flows: Flows, settings: TrainingSettings) -> Model:
    return ModelBuilder.of(flows, settings).with_detector().finish()
