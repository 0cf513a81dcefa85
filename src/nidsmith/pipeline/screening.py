"""Unlabelled traffic as a baseline. Logs are dirty, so what already looks like an attack is set aside."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.features.derived import TRAFFIC
from nidsmith.features.events import ROLES, channel_keys, events_of, service_keys
from nidsmith.features.memory import EXCESSES, SERVICE, Memory, recall_within
from nidsmith.model.episode_part import least_threshold
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, TrainingSettings
from nidsmith.pipeline.episode_heads import Curriculum
from nidsmith.synthesis.episodes.network import Network
from nidsmith.table.addresses import mixed
from nidsmith.table.flows import Flows
from nidsmith.table.splits import TEST_SHARE

# So far above the least threshold, a flow is set aside. Between the two it stays, and raises the threshold.
_PLAIN_MARGIN = 1.0
# A run goes as a whole, under one name, if this share of its flows is plain.
_PLAIN_SHARE = 0.25
_FEWEST_FLOWS = 10


@dataclass(frozen=True, eq=False)
class Traffic:
    """`flows` are taken as benign. The class of each of the `suspects` is what it looks like."""

    flows: Flows
    suspects: Flows
    network: Network
    curriculum: Curriculum


def screen_traffic(flows: Flows, settings: TrainingSettings) -> Traffic:
    """`flows` have the features of `TRAFFIC`, and perhaps others. Their classes are not read."""
    events = events_of(flows)
    # The latest flows may be wanted as a test.
    network = Network.of(events[events["time"] <= np.nanquantile(events["time"], 1 - TEST_SHARE)])
    curriculum = Curriculum.of(network, settings.seed).hardened(network, settings.seed)
    with progress.task("Looking for attacks in the traffic"):
        flows = with_familiarity(flows, events=events)
        rows = flows.to_array(TRAFFIC, np.float32)
        scores = curriculum.log_odds(rows)
        bar = least_threshold(min(settings.false_alarms, DEFAULT_FALSE_ALARMS)) + _PLAIN_MARGIN
        plain = scores.max(axis=0) > bar
        names = np.full(len(flows), flows.benign, object)
        alerts = dict(zip(curriculum.priors, scores[:, plain] > bar, strict=True))
        names[plain] = np.array(curriculum.namer.classes)[curriculum.namer.name(rows[plain], alerts)]
        is_scan = plain & (scores.argmax(axis=0) == list(curriculum.priors).index("scan"))
        whole = _whole_runs(flows, events, names, plain, is_scan)
        # A capture of little but an attack still has to leave something to set thresholds on.
        names = whole if (whole == flows.benign).sum() >= _FEWEST_FLOWS else names
    classes = pl.Series(names.tolist(), dtype=pl.String)
    tags = flows.tags.with_columns(classes.alias("class"), label=classes)
    flows = replace(flows, tags=tags)
    benign = flows.is_class(flows.benign)
    return Traffic(flows.take(benign), flows.take(~benign), network, curriculum)


def memory_of(flows: Flows) -> Memory:
    return Memory.of(events_of(flows), _peak_values(flows))


def with_familiarity(flows: Flows, memory: Memory | None = None, events: np.ndarray | None = None) -> Flows:
    """With the features that a memory gives: this one, or else that of the other flows among them."""
    events, values = events_of(flows) if events is None else events, _peak_values(flows)
    recalled = memory.recall(events, values) if memory else recall_within(events, values)
    return replace(flows, features=flows.features.with_columns(**recalled))


def _peak_values(flows: Flows) -> dict[str, np.ndarray]:
    return {name: flows.features[name].to_numpy() for name in EXCESSES.values()}


def _whole_runs(
    flows: Flows, events: np.ndarray, names: np.ndarray, plain: np.ndarray, is_scan: np.ndarray
) -> np.ndarray:
    """The names, extended to each run's first flows, which nothing could tell from harmless ones."""
    names, is_probe = names.copy(), flows.features["is_probe"].to_numpy() > 0
    is_new = flows.features["familiarity"].to_numpy() < SERVICE
    is_login = flows.features["port_role"].to_numpy() == ROLES["login"]
    for keys, found, may_join in (
        (mixed(events["source"]) ^ events["destination"], is_scan, is_probe),
        (service_keys(events, "source"), is_scan, is_probe & is_new),
        (channel_keys(events), plain & ~is_scan, is_new | is_login),
    ):
        members = np.flatnonzero((found | (may_join & ~plain)) & np.isin(keys, keys[found]))
        run = pl.DataFrame(
            {"key": keys[members], "found": found[members], "name": names[members].astype(str)}
        )
        commonest = pl.col("name").filter("found").mode().min().over("key")
        is_whole = pl.col("found").mean().over("key") >= _PLAIN_SHARE
        names[members] = run.select(pl.when(is_whole).then(commonest).otherwise("name")).to_series()
    return names
