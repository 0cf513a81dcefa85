"""What a model remembers of its network: the services in use, by whom, and how heavily. All of it as keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nidsmith.capture.compiled import kernel
from nidsmith.features.connection import ANSWERED
from nidsmith.features.events import channel_keys, service_keys
from nidsmith.table.addresses import mixed

# How well the network knows a flow's destination: not at all, another address in its subnet on the same port,
# that very service, or that service as used by this source. Above all is a channel that the user vouched for.
NEW, NEIGHBOUR, SERVICE, CHANNEL, VOUCHED = range(5)
# Each is a context feature over the most that it reached in the baseline, for the flow's channel or service.
EXCESSES = {
    "channel_excess": "channel_flows_10m",
    "service_excess": "service_flows_10s",
    "sent_excess": "pair_sent_bytes_10m",
}
MEMORY_NAMES = ("familiarity", *EXCESSES)
MAX_KEYS = 500_000
_BLOCKS = 12
# A habit shows again after this long: a sixth of the baseline, within these bounds. One attack run does not.
_APART_SECONDS = 600, 3 * 3600
_LEAST = np.array([1, 1, 100_000], np.float32)


@dataclass(frozen=True, eq=False)
class Memory:
    """`keys` are those of channels, services and subnets. `peaks` has a column for each of `EXCESSES`."""

    keys: np.ndarray
    peaks: np.ndarray

    @classmethod
    def of(cls, events: np.ndarray, values: Mapping[str, np.ndarray]) -> Memory:
        """From a baseline's flows and their context. The busiest `MAX_KEYS` are kept."""
        peaks = _sightings(events, values).group_by("key").agg(pl.col(*EXCESSES).max(), pl.len())
        peaks = peaks.top_k(MAX_KEYS, by=["len", "key"]).sort("key")
        return cls(
            peaks["key"].to_numpy(), np.ascontiguousarray(peaks.select(*EXCESSES).to_numpy(), np.float32)
        )

    @classmethod
    def empty(cls) -> Memory:
        return cls(np.zeros(0, np.uint64), np.zeros((0, len(EXCESSES)), np.float32))

    def recall(self, events: np.ndarray, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A column for each of `MEMORY_NAMES`, given the flows' context."""
        keys = _keys(events)
        keys = np.vstack([keys, mixed(keys[-1])])
        places = np.empty(keys.shape, np.int32)
        _look_up(self._slots, self._keys, keys.ravel(), places.ravel())
        recalled = _recalled(places[:-1], self._peaks, values)
        recalled["familiarity"][places[-1] >= 0] = VOUCHED
        return recalled

    def vouching_for(self, events: np.ndarray) -> Memory:
        """With a further key for each of these flows' channels."""
        added = np.setdiff1d(mixed(channel_keys(events[events["destination"] != 0])), self.keys)[:MAX_KEYS]
        places = np.searchsorted(self.keys, added)
        return Memory(np.insert(self.keys, places, added), np.insert(self.peaks, places, 0, axis=0))

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array(self.keys)

    @cached_property
    def _peaks(self) -> np.ndarray:
        return _with_none(self.peaks)

    @cached_property
    def _slots(self) -> np.ndarray:
        """For each value of a key's top bits, the place of the first key that has them or higher."""
        bits = max(len(self.keys).bit_length(), 1) + 1
        return np.searchsorted(self.keys, np.arange(1 << bits, dtype=np.uint64) << np.uint64(64 - bits))


def recall_within(events: np.ndarray, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`Memory.recall` within the baseline: a flow is compared with those far from it in time.

    Against a memory that held it, every flow would be familiar, as no later flow is bound to be.
    """
    times = np.nan_to_num(events["time"], nan=np.nanmin(events["time"]))
    edges = np.quantile(times, np.linspace(0, 1, _BLOCKS + 1), method="nearest")
    apart = np.clip((edges[-1] - edges[0]) / 6, *_APART_SECONDS)
    blocks = np.searchsorted(edges[1:-1], times, "right")
    seen = _sightings(events, values, time=times, block=blocks)
    spells = seen.group_by("key", "block").agg(
        pl.col(*EXCESSES).max(), first=pl.col("time").min(), last=pl.col("time").max()
    )
    keys = _keys(events)
    asked = pl.DataFrame({"key": keys.ravel(), "time": np.tile(times, len(keys))}).with_row_index("place")
    is_far = (pl.col("first") < pl.col("time") - apart) | (pl.col("last") > pl.col("time") + apart)
    found = (
        asked.lazy().join(spells.lazy(), "key").filter(is_far).group_by("place").agg(pl.col(*EXCESSES).max())
    )
    peaks, places = found.collect(), np.full(keys.size, -1)
    places[peaks["place"].to_numpy()] = np.arange(peaks.height)
    return _recalled(places.reshape(keys.shape), _with_none(peaks.select(*EXCESSES).to_numpy()), values)


def excesses(values: Mapping[str, np.ndarray], peaks: np.ndarray) -> dict[str, np.ndarray]:
    """`peaks` has a row for each flow, with 0 for what the network never did."""
    pairs = enumerate(EXCESSES.items())
    return {name: values[of] / np.maximum(peaks[:, k], _LEAST[k]) for k, (name, of) in pairs}


def _keys(events: np.ndarray) -> np.ndarray:
    """A row of keys for each level of familiarity above `NEW`."""
    return np.stack([service_keys(events, "subnet"), service_keys(events), channel_keys(events)])


def _sightings(events: np.ndarray, values: Mapping[str, np.ndarray], **more: np.ndarray) -> pl.DataFrame:
    """A row for each key of each flow that was answered. An address that never answers stays new."""
    flows = pl.DataFrame({name: values[of] for name, of in EXCESSES.items()} | more)
    answered = (events["outcome"] == ANSWERED) & (events["destination"] != 0)
    return pl.concat(flows.with_columns(key=keys).filter(answered) for keys in _keys(events))


def _with_none(peaks: np.ndarray) -> np.ndarray:
    """With a last row for keys that are not found."""
    return np.concatenate([peaks, np.zeros((1, len(EXCESSES)))], dtype=np.float32)


def _recalled(
    places: np.ndarray, peaks: np.ndarray, values: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    _, service, channel = places
    usual = np.column_stack([peaks[:, 0][channel], peaks[:, 1][service], peaks[:, 2][service]])
    return {"familiarity": (places >= 0).sum(axis=0, dtype=np.float32)} | excesses(values, usual)


@kernel
def _look_up(slots: np.ndarray, known: np.ndarray, keys: np.ndarray, places: np.ndarray) -> None:
    shift = 64
    while 1 << (64 - shift) < len(slots):
        shift -= 1
    for row in range(len(keys)):
        place = slots[keys[row] >> np.uint64(shift)]
        while place < len(known) and known[place] < keys[row]:
            place += 1
        places[row] = place if place < len(known) and known[place] == keys[row] else -1
