"""What a model with episode heads holds besides them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nidsmith.features.memory import EXCESSES, Memory
from nidsmith.model.container import Arrays
from nidsmith.model.scorer import Scorer, require
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS
from nidsmith.model.trees.ensemble import TreeEnsemble

# The least log-odds for an alert, at the default budget. It falls by 1 for a budget ten times as large.
_FLOOR = 1.0


def least_threshold(false_alarms: float) -> float:
    """A quiet baseline would allow any threshold, and then the first new device would raise alarms."""
    return _FLOOR - math.log10(false_alarms / DEFAULT_FALSE_ALARMS)


@dataclass(frozen=True, eq=False)
class EpisodeNamer:
    """Names an alert among the classes of the heads that raise it. `trees` has an output for every class."""

    trees: TreeEnsemble
    by_head: dict[str, tuple[str, ...]]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({name for names in self.by_head.values() for name in names}))

    def name(self, rows: np.ndarray, alerts: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each row's place in `classes`, given which of these rows each head alerts on."""
        allowed = np.zeros((len(rows), len(self.classes)), bool)
        for head, alert in alerts.items():
            allowed |= alert[:, None] & np.isin(self.classes, self.by_head[head])
        places, open_rows = allowed.argmax(axis=1), np.flatnonzero(allowed.sum(axis=1) > 1)
        scores = self.trees.predict(rows.T.take(open_rows, axis=1).T)
        places[open_rows] = np.where(allowed[open_rows], scores, -np.inf).argmax(axis=1)
        return places


@dataclass(frozen=True, eq=False)
class EpisodePart:
    memory: Memory
    namer: EpisodeNamer

    @property
    def classes(self) -> tuple[str, ...]:
        return self.namer.classes

    def arrays(self) -> dict[str, np.ndarray]:
        namer = {f"episode_namer.{name}": array for name, array in self.namer.trees.arrays().items()}
        return {"memory.keys": self.memory.keys, "memory.peaks": self.memory.peaks, **namer}

    @classmethod
    def checked(cls, arrays: Arrays, trees: Scorer, by_head: dict[str, tuple[str, ...]]) -> EpisodePart:
        """From the parts of a model file."""
        keys, peaks = (arrays.get(f"memory.{name}", np.zeros(0)) for name in ("keys", "peaks"))
        is_sorted = keys.dtype == np.uint64 and keys.ndim == 1 and (keys[1:] > keys[:-1]).all()
        fits = is_sorted and peaks.dtype == np.float32 and peaks.shape == (len(keys), len(EXCESSES))
        require(fits and (peaks >= 0).all(), "its memory of the network is out of order")
        assert isinstance(trees, TreeEnsemble)
        namer = EpisodeNamer(trees, by_head)
        require(trees.outputs == len(namer.classes), "it cannot name its episodes")
        return cls(Memory(keys, peaks), namer)
