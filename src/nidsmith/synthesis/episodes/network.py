"""What episodes take from the user's network: its timings, its sizes, and its hosts' ordinary traffic."""

from dataclasses import dataclass

import numpy as np

from nidsmith.features.connection import ANSWERED, TCP
from nidsmith.features.events import EVENT

_COMPANY = 24
_SHORT_PACKETS = 4


@dataclass(frozen=True, eq=False)
class Network:
    """`talks` are flows with payload both ways, and `hosts` all flows, source by source.

    `tick` is the step of the meter's clock, in seconds.
    """

    talks: np.ndarray
    round_trips: np.ndarray
    hosts: np.ndarray
    tick: float

    @classmethod
    def of(cls, events: np.ndarray) -> Network:
        """What the events are too few to tell is filled in with common values."""
        events = events[np.isfinite(events["time"]) & (events["source"] != 0)]
        talks = events[_are_talks(events)]
        brief = talks["seconds"][(talks["sent_packets"] <= _SHORT_PACKETS) & (talks["protocol"] != TCP)]
        common = np.zeros(8, EVENT)
        common["sent_bytes"], common["reply_bytes"] = np.geomspace(100, 5000, 8), np.geomspace(200, 50_000, 8)
        is_whole = [len(events) > 20 and not (events["time"] % tick).any() for tick in (60, 1)]
        return cls(
            np.concatenate([talks, common]),
            np.concatenate([brief[brief < 0.5], np.geomspace(0.0005, 0.2, 8 + len(brief) // 2)]),
            events[np.argsort(events["source"], kind="stable")],
            60.0 if is_whole[0] else 1.0 if is_whole[1] else 1e-6,
        )

    def company(self, episodes: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For each episode, some of one real host's flows around time 0. Also each flow's episode."""
        talking = np.flatnonzero(_are_talks(self.hosts))
        if not len(talking):
            return self.hosts[:0], np.zeros(0, int)
        middles = rng.choice(talking, episodes)
        places = middles[:, None] + np.arange(-_COMPANY // 2, _COMPANY // 2)
        same_host = self.hosts["source"].take(places, mode="clip") == self.hosts["source"][middles, None]
        episode, column = np.nonzero(same_host & (places >= 0) & (places < len(self.hosts)))
        flows = self.hosts[places[episode, column]]
        flows["time"] -= self.hosts["time"][middles][episode]
        return flows, episode


def _are_talks(events: np.ndarray) -> np.ndarray:
    return (events["outcome"] == ANSWERED) & (events["sent_bytes"] > 0) & (events["reply_bytes"] > 0)
