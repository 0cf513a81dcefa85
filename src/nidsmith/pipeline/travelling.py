"""The travelling head, which finds a lab's attacks on other networks.

It reads only portable features, and is fitted on real and shifted rows with each attack tool counting alike.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from nidsmith.detectors.cross_validation import CrossFit, CrossValidation
from nidsmith.detectors.elsewhere import ShiftedBenign
from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.detectors.learners.boost import boost_trees
from nidsmith.detectors.training import HeadPlan, ModelBuilder
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.pipeline.rare_head import with_rare_head
from nidsmith.synthesis.shifts.conversations import Conversations
from nidsmith.synthesis.shifts.shifting import Shifter, can_shift
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import weighted_sample, weights_of

_ROUNDS = 100
_BENIGN_ROWS = 15_000
_REAL_ROWS_OF_A_TOOL, _SHIFTED_ROWS_OF_A_TOOL, _SHIFTED_ATTACK_ROWS = 500, 2500, 35_000
# A small table needs no more than so many shifted rows for each real one.
_MOST_COPIES = 4
_WELL_KNOWN_PORTS = 1024
_NAMED_ROWS, _NAMED_WEIGHT = 5000, 0.3
# What each group weighs in all, where the lab's benign rows weigh 1.
_NETWORK, _SHIFTED_BENIGN, _REAL_TOOL, _SHIFTED_TOOL = 5.0, 0.5, 0.05, 0.15
# A lone probe weighs less, since every open network is probed all day. Other rows without payload are failed
# attempts and stray closing packets, which benign traffic has too: they count only if a tool has no others.
_PROBE, _WITHOUT_PAYLOAD = 0.2, 0.001
# A class with a smaller share of other rows, such as a scan by ACKs, consists of what looks like strays.
_FEWEST_TELLING = 0.02


def _fit(examples: Examples, seed: int) -> TreeEnsemble:
    rows, targets = examples.rows, examples.labels > 0
    return boost_trees(
        rows, targets, examples.weights, seed, _ROUNDS, max_depth=8, num_leaves=40, learning_rate=0.2
    )


TRAVELLING = HeadPlan("travelling", "travelling", _fit, merit=0.1)


def with_detectors(
    builder: ModelBuilder, once: Callable[[Callable[[], Any]], Any] = operator.call
) -> ModelBuilder:
    """With the main head and the namer, the travelling head where the meter is known, and any rare head.

    One who names another detector gets that one alone, unless they bring a network too. The travelling
    head depends on real rows alone, so `once` may give it from an earlier builder of the same rows and folds.
    """
    settings, has_network = builder.settings, builder.threshold_rows is not None
    is_wanted = TRAVELLING.name not in settings.without_heads and (
        settings.detector == "boost" or has_network
    )
    if not (is_wanted and builder.examples.labels.any() and can_shift(builder.flows.schema)):
        return with_rare_head(builder.with_detector())
    rows, fit = once(lambda: ((made := TravellingRows.of(builder)), made.fit()))
    shifted = examples_from(rows.shifted, builder.examples.schema, builder.examples.classes)
    benign, attacks = shifted.labels == 0, np.flatnonzero(shifted.labels)
    if not has_network:
        folds = builder.validation.folds[rows.sources[benign]]
        builder = replace(builder, shifted_benign=ShiftedBenign(shifted.take(benign), folds))
    named = shifted.take(attacks[:: -(-len(attacks) // _NAMED_ROWS)])
    builder = builder.with_detector(replace(named, weights=np.full(len(named), _NAMED_WEIGHT)))
    step = (
        f"Fitted the travelling head on {len(rows.portable)} portable features, with {len(attacks):,} attack "
        f"and {benign.sum():,} benign rows from the shift {settings.shift!r}."
    )
    builder = replace(builder, heads=builder.heads | {TRAVELLING: fit})
    return with_rare_head(_without_strays(builder, rows.shifter).with_step(step))


def _without_strays(builder: ModelBuilder, shifter: Shifter) -> ModelBuilder:
    """Later heads skip attacks' stray closing packets: a guard for those alerts on the next network's."""
    labels, validation = builder.examples.labels, builder.validation
    talks = Conversations.of(builder.flows, shifter.causes)
    is_telling = talks.has_payload | ~talks.midstream | (labels == 0)
    kept = is_telling | (np.bincount(labels, is_telling) < _FEWEST_TELLING * np.bincount(labels))[labels]
    weights = builder.examples.weights if validation.fit_weights is None else validation.fit_weights
    return replace(builder, validation=replace(validation, fit_weights=weights * kept))


def benign_samples(builder: ModelBuilder, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Indices of some benign rows of the lab, and of the network. Those stand in if the lab has none."""
    own = np.zeros(len(builder.flows), bool) if builder.threshold_rows is None else builder.threshold_rows
    sides = np.where(builder.examples.labels == 0, own, 2)
    caps = [_BENIGN_ROWS, _BENIGN_ROWS, 0]
    kept, _ = weighted_sample(sides, caps, random.random(len(sides)), weights_of(builder.flows))
    lab, network = kept[~own[kept]], kept[own[kept]]
    return lab if len(lab) else network, network


@dataclass(frozen=True, eq=False)
class TravellingRows:
    """What the head is fitted on: the builder's rows with `weights`, and `shifted` copies of `sources`."""

    builder: ModelBuilder
    shifter: Shifter
    weights: np.ndarray
    shifted: Flows
    sources: np.ndarray

    @classmethod
    def of(cls, builder: ModelBuilder) -> TravellingRows:
        schema, settings = builder.examples.schema.select(builder.flows.schema.names), builder.settings
        flows = replace(builder.flows, schema=schema)
        random = np.random.default_rng(settings.seed)
        lab, network = benign_samples(builder, random)
        shifter = Shifter(flows.take(lab), flows.take(network) if len(network) else None, settings.shift)
        unit, weights = max(len(lab), len(network)), np.zeros(len(flows))
        weights[lab] += unit / len(lab)
        weights[network] += unit * _NETWORK / max(len(network), 1)
        # Benign rows are shifted too, or the head would learn that whatever is shifted is an attack.
        count = min(_BENIGN_ROWS, _MOST_COPIES * len(lab))
        draws = [(random.choice(lab, count, p=_other_mix(shifter)), unit * _SHIFTED_BENIGN)]
        tools = _tools(flows, np.flatnonzero(builder.examples.labels), shifter)
        count = min(_SHIFTED_ATTACK_ROWS, _MOST_COPIES * len(flows)) // len(tools)
        for members, chances, worth in tools:
            real = random.choice(members, _REAL_ROWS_OF_A_TOOL, p=chances)
            np.add.at(weights, real, unit * worth * _REAL_TOOL / len(real))
            sources = random.choice(members, np.clip(count, 1, _SHIFTED_ROWS_OF_A_TOOL), p=chances)
            draws.append((sources, unit * worth * _SHIFTED_TOOL))
        sources = np.concatenate([rows for rows, _ in draws])
        shares = np.concatenate([np.full(len(rows), total / len(rows)) for rows, total in draws])
        shifted = shifter.shift(flows.take(sources), random)
        tags = shifted.tags.with_columns(weight=pl.Series(shares, dtype=pl.Float32))
        return cls(builder, shifter, weights, replace(shifted, tags=tags), sources)

    @property
    def portable(self) -> tuple[str, ...]:
        return self.shifter.causes.portable

    def validation(self) -> CrossValidation:
        """Over the portable features. A shifted row rests with the real row that it came from."""
        examples, shifted = self.builder.examples.select(self.portable), self.shifted
        real = CrossValidation(
            examples,
            self.builder.validation.folds,
            self.builder.settings.seed,
            class_weights=False,
            fit_weights=self.weights,
        )
        narrow = Flows(examples.schema, shifted.features[examples.schema.names], shifted.tags, shifted.benign)
        return real.with_made_up(lambda seen: narrow.take(seen[self.sources]))

    def fit(self, validation: CrossValidation | None = None) -> CrossFit:
        """The head's copies, made to read whole rows."""
        validation = validation or self.validation()
        [fit], index = validation.fit([TRAVELLING.fit]), self.builder.examples.schema.index
        columns = np.array([index[name] for name in validation.examples.schema.names])
        return replace(
            fit, copies={fold: cast(TreeEnsemble, copy).reading(columns) for fold, copy in fit.copies.items()}
        )


def _other_mix(shifter: Shifter) -> np.ndarray:
    """The chance of each benign row of the lab. A service that is rare there may be common elsewhere."""
    ports = np.nan_to_num(Conversations.of(shifter.lab, shifter.causes).port)
    services = np.clip(ports, 0, _WELL_KNOWN_PORTS).astype(int)
    odds = np.bincount(services)[services] ** -0.5
    return odds / odds.sum()


def _tools(flows: Flows, attacks: np.ndarray, shifter: Shifter) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """For each attack label: its rows, the chance that each is drawn, and what the tool counts for."""
    talks = Conversations.of(flows.take(attacks), shifter.causes)
    odds = np.where(talks.has_payload | talks.is_probe, 1.0, _WITHOUT_PAYLOAD)
    worths = np.where(talks.is_probe, _PROBE, 1.0)
    labels = flows.tags.select(pl.coalesce("label", "class").rank("dense")).to_series().to_numpy()[attacks]
    tools = []
    for own in (labels == label for label in np.unique(labels)):
        chances = odds[own] / odds[own].sum()
        # A tool with few rows shows little of itself.
        trust = min(1.0, np.sqrt(own.sum() / _REAL_ROWS_OF_A_TOOL))
        tools.append((attacks[own], chances, trust * float(chances @ worths[own])))
    return tools
