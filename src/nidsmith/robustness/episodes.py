"""What it costs to hide from a model that reads context. Whole episodes are changed, and all stay rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from nidsmith import progress
from nidsmith.evaluation.confidence import Estimate, proportion
from nidsmith.model.model import Model
from nidsmith.synthesis.episodes.kinds import Kind, known_kinds
from nidsmith.synthesis.episodes.network import Network
from nidsmith.synthesis.episodes.staging import Episodes, stage
from nidsmith.synthesis.episodes.tactics import known_tactics

# An attack counts as caught when this share of its episodes raises an alert.
CAUGHT = 0.75
_EPISODES_PER_STEP = 8
_FRESH_SHARE = 0.15

Alerts = Callable[[Episodes], np.ndarray]


@dataclass(frozen=True)
class MadeUpDetection:
    """The share of episodes that raise an alert, and the median number of flows up to the first."""

    episodes: int
    noticed: Estimate
    flows_until_alert: float


@dataclass(frozen=True)
class EvasionCost:
    """`caught` is the share of episodes noticed at each of `steps`. `limit` is the last one caught."""

    attack: str
    what: str
    tactic: str
    steps: tuple[float, ...]
    caught: tuple[float, ...]
    limit: float | None
    in_words: str


@dataclass(frozen=True)
class EpisodeAudit:
    """All of it is measured on made-up episodes, and says nothing of how many real attacks are found.

    `look_alikes` are the harmless episodes, so their alerts are false.
    """

    made_up: dict[str, MadeUpDetection]
    look_alikes: MadeUpDetection
    costs: tuple[EvasionCost, ...]


def episode_alerts(model: Model) -> Alerts:
    """Only episode heads count, since episodes have no feature that is a meter's own."""

    def alerts(episodes: Episodes) -> np.ndarray:
        rows, heads = episodes.rows(model.schema.names), (h for h in model.heads if h.role == "episode")
        return np.any([head.log_odds(rows) > head.threshold for head in heads], axis=0)

    return alerts


def audit_episodes(model: Model, network: Network, seed: int) -> EpisodeAudit:
    """Play new episodes to the model's episode heads, among the flows of this network."""
    fresh = [replace(kind, episodes=max(round(kind.episodes * _FRESH_SHARE), 1)) for kind in known_kinds()]
    hidden = [tactic.kind(step, _EPISODES_PER_STEP) for tactic in known_tactics() for step in tactic.steps]
    with progress.task("Auditing by episode"):
        staged = stage([*fresh, *hidden], network, np.random.default_rng([seed, 2]))
        firsts = _first_alerts(staged, episode_alerts(model)(staged))
    by_kind = np.split(firsts, np.cumsum([kind.episodes for kind in staged.kinds])[:-1])

    def detection(label: str) -> MadeUpDetection:
        own = np.concatenate(
            [part for kind, part in zip(fresh, by_kind, strict=False) if kind.label == label]
        )
        found = own[np.isfinite(own)]
        until = float(np.median(found) + 1) if len(found) else np.nan
        return MadeUpDetection(len(own), proportion(len(found), len(own)), until)

    shares, costs = (float(np.isfinite(part).mean()) for part in by_kind[len(fresh) :]), []
    for tactic in known_tactics():
        caught = {step: next(shares) for step in tactic.steps}
        limit = [None, *(step for step, _ in takewhile(lambda at: at[1] >= CAUGHT, caught.items()))][-1]
        words = (
            f"missed even {tactic.phrase(tactic.steps[0])}"
            if limit is None
            else f"caught {tactic.phrase(limit)}"
        )
        words = words.replace("down to", "at").replace("up to ", "") if limit is None else words
        words += ", the furthest tried" * (limit == tactic.steps[-1])
        costs.append(
            EvasionCost(
                tactic.plain.label, tactic.what, tactic.name, (*caught,), (*caught.values(),), limit, words
            )
        )
    labels = dict.fromkeys(kind.label for kind in fresh if kind.label)
    return EpisodeAudit({label: detection(label) for label in labels}, detection(""), tuple(costs))


def got_through(alerts: Alerts, network: Network, rng: np.random.Generator) -> Episodes:
    """Hidden attacks that raise no alert, and can be learnt."""
    kinds: Sequence[Kind] = [
        # A hidden attack takes longer to show.
        replace(kind := tactic.kind(step, _EPISODES_PER_STEP), evidence=int(kind.flows[0] * 0.4))
        for tactic in known_tactics()
        for step in tactic.steps[: tactic.learnt]
    ]
    staged = stage(kinds, network, rng)
    missed = np.isinf(_first_alerts(staged, alerts(staged)))
    return staged.take(np.flatnonzero(missed[staged.episode] & ~staged.ordinary))


def _first_alerts(staged: Episodes, alert: np.ndarray) -> np.ndarray:
    """For each episode, how many of its flows pass before the first alert, or infinity."""
    firsts, own = np.full(sum(kind.episodes for kind in staged.kinds), np.inf), alert & ~staged.ordinary
    np.minimum.at(firsts, staged.episode[own], staged.place[own])
    return firsts
