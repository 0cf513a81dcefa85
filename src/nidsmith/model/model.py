"""A trained detector with everything that is needed to run it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from nidsmith.features.context import Context
from nidsmith.features.derived import CONTEXT, require_endpoints, with_features
from nidsmith.features.memory import Memory
from nidsmith.model.baseline import Baseline
from nidsmith.model.episode_part import EpisodePart
from nidsmith.model.provenance import Provenance
from nidsmith.model.scorer import Scorer, attack_log_odds
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.veto import VETO, benign_unless_positive
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys

UNKNOWN_CLASS = "Unknown"
HeadRole = Literal["main", "travelling", "rare", "guard", "novelty", "episode"]


@dataclass(frozen=True, eq=False)
class Head:
    """One reason to alert: a scorer of attack log-odds, and the threshold that it must exceed.

    The main head learns from all features, a travelling head from those that hold on other networks, and a
    rare head from the smallest classes alone. A guard is added by hardening, a novelty head knows benign rows
    only, and an episode head learnt from made-up episodes. `share` is the head's part of the false-alarm
    budget. It never saw a row in which one of the features `abstains_without` is 0 or empty, and raises no
    alert for such a row.
    """

    name: str
    role: HeadRole
    scorer: Scorer
    threshold: float = 0.0
    share: float = 1.0
    abstains_without: tuple[int, ...] = ()

    def abstaining_without(self, feature: int) -> Head:
        scorer = self.scorer
        scorer = benign_unless_positive(scorer, feature) if isinstance(scorer, TreeEnsemble) else scorer
        return replace(self, scorer=scorer, abstains_without=(*self.abstains_without, feature))

    def abstains(self, rows: np.ndarray) -> np.ndarray:
        return np.logical_not(np.all(rows[:, list(self.abstains_without)] > 0, axis=1))

    def outputs(self, rows: np.ndarray, alerts_only: bool = False) -> np.ndarray:
        if alerts_only and isinstance(self.scorer, TreeEnsemble):
            return self.scorer.predict(rows, above=self.threshold)
        return self.scorer.predict(rows)

    def log_odds(self, rows: np.ndarray, outputs: np.ndarray | None = None) -> np.ndarray:
        """`outputs` are the scorer's for these rows, if they are at hand."""
        odds = attack_log_odds(self.scorer.predict(rows) if outputs is None else outputs)
        if self.abstains_without and not isinstance(self.scorer, TreeEnsemble):
            return np.where(self.abstains(rows), -VETO, odds)
        return odds


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each row: how far its strongest head is past its threshold, that head, and the class's place."""

    margin: np.ndarray
    head: np.ndarray
    labels: np.ndarray

    @property
    def alert(self) -> np.ndarray:
        return self.margin > 0


@dataclass(frozen=True, eq=False)
class Model:
    """A row raises an alert if any head exceeds its threshold.

    `classes` starts with the benign class. The namer has an output for each attack class; without one, the
    first head's outputs name the alert. `class_margins` raise the first head's threshold by attack class.
    `fitted_keys` are the sorted hashes of the training rows, by which an evaluation knows them again.
    `threat_model` is the one that it was hardened for. Classes that only `episodes` taught come last, and
    have no output in the namer.
    """

    schema: Schema
    classes: tuple[str, ...]
    heads: tuple[Head, ...]
    namer: Scorer | None
    class_margins: tuple[float, ...]
    baseline: Baseline
    provenance: Provenance
    fitted_keys: np.ndarray
    threat_model: ThreatModel | None = None
    episodes: EpisodePart | None = None

    def __repr__(self) -> str:
        return f"Model({self.provenance.settings.detector}, meter {self.schema.meter!r}, {self.classes})"

    @property
    def benign(self) -> str:
        return self.classes[0]

    @property
    def verdict_names(self) -> tuple[str, ...]:
        """What `Verdicts.labels` index: the classes, then the name of alerts that fit none."""
        return (*self.classes, UNKNOWN_CLASS)

    @property
    def threshold(self) -> float:
        """The score above which a row raises an alert."""
        return float(self.scores(np.zeros(1))[0])

    @cached_property
    def features_read(self) -> frozenset[str]:
        """The other features change no verdict and no score."""
        scorers = [head.scorer for head in self.heads] + [self.namer] * (self.namer is not None)
        scorers += [self.episodes.namer.trees] if self.episodes else []
        if not all(isinstance(scorer, TreeEnsemble) for scorer in scorers):
            return frozenset(self.schema.names)
        used = (scorer.features_used for scorer in scorers if isinstance(scorer, TreeEnsemble))
        return frozenset(self.schema.names[index] for indices in used for index in indices)

    def unjudged(self, rows: np.ndarray) -> np.ndarray:
        """The rows on which every head abstains."""
        return np.all([head.abstains(rows) for head in self.heads], axis=0)

    def scores(self, margins: np.ndarray) -> np.ndarray:
        """Margins as scores from 0 to 1: for a model with one head, its estimate that a row is an attack."""
        return np.exp(-np.logaddexp(0.0, -(margins + self.heads[0].threshold)))

    @property
    def memory(self) -> Memory | None:
        return self.episodes.memory if self.episodes else None

    def prepare(self, flows: Flows, context: Context | None = None) -> Flows:
        """The flows with the view and context features that the model reads, if they lack them.

        The batches of one stream share a running `context`. Without it, the flows have no past.
        """
        if set(self.schema.names) <= set(flows.schema.names):
            return flows
        if self._rests_on_context:
            require_endpoints(flows)
        return with_features(flows, self.schema, context, self.memory)

    @cached_property
    def _rests_on_context(self) -> bool:
        first = self.heads[0].scorer
        read = first.features_used if isinstance(first, TreeEnsemble) else range(len(self.schema.names))
        return any(self.schema.names[index] in CONTEXT.index for index in read)

    def encode(self, flows: Flows) -> np.ndarray:
        return self.prepare(flows).to_array(self.schema, np.float32)

    def was_fitted_on(self, rows: np.ndarray) -> np.ndarray:
        keys = row_keys(_as_float32(rows))
        return self.fitted_keys.take(np.searchsorted(self.fitted_keys, keys), mode="clip") == keys

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Above 0 for an alert. Cheaper than `judge`, since it names no class."""
        return self._head_margins(_as_float32(rows))[0].max(axis=0)

    def judge(self, rows: np.ndarray, alerts_only: bool = False) -> Verdicts:
        """With `alerts_only`, which is quicker, only alerts get their true margin and head."""
        rows = _as_float32(rows)
        by_head, first_outputs = self._head_margins(rows, alerts_only)
        margin = by_head.max(axis=0)
        labels = np.where(margin > 0, len(self.classes), 0)
        roles = np.array([head.role for head in self.heads])
        staged = (by_head[roles == "episode"] > 0).any(axis=0)
        if self.episodes and staged.any():
            places = np.array([self.classes.index(name) for name in self.episodes.classes])
            alerts = {self.heads[k].name: by_head[k, staged] > 0 for k in np.flatnonzero(roles == "episode")}
            labels[staged] = places[self.episodes.namer.name(rows.T.compress(staged, axis=1).T, alerts)]
        known = (by_head[(roles != "novelty") & (roles != "episode")] > 0).any(axis=0)
        if known.any():
            labels[known] = 1 + attack_scores(self.namer, rows, first_outputs, known).argmax(axis=1)
        return Verdicts(margin, by_head.argmax(axis=0), labels)

    def _head_margins(self, rows: np.ndarray, alerts_only: bool = False) -> tuple[np.ndarray, np.ndarray]:
        outputs = [head.outputs(rows, alerts_only) for head in self.heads]
        margins = np.array(
            [head.log_odds(rows, own) - head.threshold for head, own in zip(self.heads, outputs, strict=True)]
        )
        if any(self.class_margins):
            over = margins[0] > 0
            named = attack_scores(self.namer, rows, outputs[0], over).argmax(axis=1)
            margins[0, over] -= np.array(self.class_margins)[named]
        return margins, outputs[0]


def attack_scores(
    namer: Scorer | None, rows: np.ndarray, outputs: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """For the masked rows, a score for each attack class, on a log scale. `outputs` are the first head's."""
    if namer is not None:
        return namer.predict(rows.T.compress(mask, axis=1).T)
    if outputs.shape[1] == 1:
        return np.zeros((int(mask.sum()), 1))
    return np.log(np.maximum(outputs[mask, 1:].astype(np.float64), 1e-300))


def _as_float32(rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(rows, np.float32)
