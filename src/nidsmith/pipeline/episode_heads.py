"""Heads that learn attacks from episodes, and what is normal from look-alikes and the user's own flows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.detectors.training import HeadPlan, ModelBuilder
from nidsmith.executors import open_executor
from nidsmith.features.derived import TRAFFIC
from nidsmith.features.memory import Memory
from nidsmith.model.episode_part import EpisodeNamer, EpisodePart, least_threshold
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.robustness.episodes import Alerts, got_through
from nidsmith.schema.schema import Schema
from nidsmith.synthesis.episodes.kinds import Kind, head_features, known_kinds
from nidsmith.synthesis.episodes.network import Network
from nidsmith.synthesis.episodes.staging import Episodes, stage

_ROWS_PER_EPISODE = 12
_ROUNDS = 60
_PARAMETERS = {
    "learning_rate": 0.25,
    "num_leaves": 20,
    "min_data_in_leaf": 20,
    "max_bin": 63,
    "lambda_l2": 5.0,
    "feature_fraction": 0.7,
    "max_delta_step": 2.0,
}
# Of the real rows, a head is fitted on those most like its attacks, and on a sample of the others.
_HARD_ROWS, _OTHER_ROWS = 1000, 3000
# A real channel weighs no more than a few episodes, so that one attack that was overlooked blinds no head.
_CHANNEL_WEIGHT = 30


@dataclass(frozen=True, eq=False)
class Curriculum:
    """Rows of episodes, with what they alone teach: `priors` for each head, and a namer.

    All read the features of `TRAFFIC`. No real flow can have taught a prior that an attack is normal.
    """

    episodes: Episodes
    priors: dict[str, TreeEnsemble]
    namer: EpisodeNamer

    @classmethod
    def of(cls, network: Network, seed: int, kinds: Sequence[Kind] = ()) -> Curriculum:
        rng, heads = np.random.default_rng(seed), head_features()
        with progress.task("Making episodes"):
            episodes = stage(kinds or known_kinds(), network, rng).thinned(_ROWS_PER_EPISODE, rng)
        with progress.task("Learning from episodes"), open_executor() as pool:
            priors = {head: pool.submit(_fit, head, episodes, None, TRAFFIC, seed) for head in heads}
            namer = _fit_namer(episodes, seed)
            return cls(episodes, {head: job.result() for head, job in priors.items()}, namer)

    def hardened(self, network: Network, seed: int, alerts: Alerts | None = None) -> Curriculum:
        """With the hidden episodes that get past `alerts`, or else past the priors."""
        rng = np.random.default_rng([seed, 1])
        with progress.task("Hiding episodes"):
            missed = got_through(alerts or self._alerts, network, rng)
        return replace(self, episodes=self.episodes.plus(missed.thinned(_ROWS_PER_EPISODE, rng)))

    def _alerts(self, episodes: Episodes) -> np.ndarray:
        return self.log_odds(episodes.rows(TRAFFIC.names)).max(axis=0) > least_threshold(DEFAULT_FALSE_ALARMS)

    def log_odds(self, rows: np.ndarray) -> np.ndarray:
        """Priors by rows."""
        return np.array([prior.predict(rows)[:, 0] for prior in self.priors.values()])


def with_episode_heads(builder: ModelBuilder, curriculum: Curriculum, memory: Memory) -> ModelBuilder:
    """With a head for each family of episodes. The builder's schema must hold the features of `TRAFFIC`.

    Its benign rows that have context are taken as the network's own. Rows that were made up for other heads
    play no part.
    """
    columns = np.array([builder.examples.schema.index[name] for name in TRAFFIC.names])
    plans = [
        HeadPlan(head, "episode", partial(_fit_with_real, head, curriculum), need=0.25)
        for head in curriculum.priors
    ]
    channel = [name for name in ("src_ip", "dst_ip", "dst_port") if name in builder.flows.endpoints]
    sizes = builder.flows.endpoints.select(pl.len().over(channel)).to_series().to_numpy()
    weights = np.minimum(_CHANNEL_WEIGHT / sizes, 1)
    plain = replace(builder.validation, made_up={}, fit_weights=weights, class_weights=False)
    attacks = curriculum.episodes.attacks
    step = (
        f"Learnt attacks from {attacks.sum():,} made-up flows, against {(~attacks).sum():,} of harmless "
        "look-alikes and the network's own."
    )
    return replace(
        replace(builder, validation=plain).with_heads(*plans).with_step(step),
        validation=builder.validation,
        episodes=EpisodePart(
            memory, replace(curriculum.namer, trees=curriculum.namer.trees.reading(columns))
        ),
    )


def _fit_with_real(head: str, curriculum: Curriculum, examples: Examples, seed: int) -> TreeEnsemble:
    schema = examples.schema
    own = np.flatnonzero((examples.labels == 0) & ~np.isnan(examples.rows[:, schema.index["is_probe"]]))
    if len(own) > _HARD_ROWS + _OTHER_ROWS:
        prior = curriculum.priors[head].reading(np.array([schema.index[name] for name in TRAFFIC.names]))
        ranked = own[np.argsort(-prior.predict(examples.rows)[own, 0], kind="stable")]
        others = np.random.default_rng(seed).choice(ranked[_HARD_ROWS:], _OTHER_ROWS, replace=False)
        own = np.concatenate([ranked[:_HARD_ROWS], others])
    return _fit(head, curriculum.episodes, examples.take(own), schema, seed)


def _fit(head: str, episodes: Episodes, real: Examples | None, schema: Schema, seed: int) -> TreeEnsemble:
    """Other heads' attacks are left out: it does no harm if two heads find one."""
    trends = head_features()[head]
    columns = np.array([schema.index[name] for name in trends])
    attacks = episodes.attacks & (episodes.of_kinds("head") == head)
    # Cover has the context of its episode's channel, which only the scan head does not read.
    used = attacks | (~episodes.attacks & (~episodes.ordinary | (head == "scan")))
    rows, targets, weights = episodes.rows(list(trends))[used], attacks[used], np.ones(used.sum())
    if real is not None:
        rows = np.concatenate([rows, real.rows[:, columns]])
        targets, weights = np.append(targets, np.zeros(len(real))), np.append(weights, real.weights)
    trees = boost_trees(
        rows, targets, weights, seed, _ROUNDS, monotone_constraints=list(trends.values()), **_PARAMETERS
    )
    return trees.reading(columns)


def _fit_namer(episodes: Episodes, seed: int) -> EpisodeNamer:
    kinds = [kind for kind in episodes.kinds if kind.label]
    by_head = {kind.head: tuple(sorted({k.label for k in kinds if k.head == kind.head})) for kind in kinds}
    classes = sorted({kind.label for kind in kinds})
    attacks = episodes.take(np.flatnonzero(episodes.attacks)[::2])
    labels = np.searchsorted(classes, attacks.of_kinds("label"))
    parameters = _PARAMETERS | {"objective": "multiclass", "num_class": len(classes), "max_depth": 4}
    trees = boost_trees(attacks.rows(TRAFFIC.names), labels, np.ones(len(labels)), seed, 10, **parameters)
    return EpisodeNamer(trees, by_head)
