"""What a model with episode heads holds besides them."""

import math
from dataclasses import dataclass

import numpy as np

from nidsmith.features.memory import EXCESSES, Memory
from nidsmith.model.container import Arrays
from nidsmith.model.scorer import require
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS
from nidsmith.model.trees import TreeEnsemble

# The least log-odds for an alert, at the default budget.
_FLOOR = 1.0


def least_threshold(false_alarms: float) -> float:
    """A quiet baseline would allow any threshold, and then the first new device would raise alarms."""
    return _FLOOR - math.log(false_alarms / DEFAULT_FALSE_ALARMS)


@dataclass(frozen=True, eq=False)
class EpisodePart:
    """The `namer` has an output for each of `classes`, and names the alerts that only episode heads raise."""

    memory: Memory
    namer: TreeEnsemble
    classes: tuple[str, ...]

    def arrays(self) -> dict[str, np.ndarray]:
        namer = {f"episode_namer.{name}": array for name, array in self.namer.arrays().items()}
        return {"memory.keys": self.memory.keys, "memory.peaks": self.memory.peaks, **namer}

    @classmethod
    def checked(cls, arrays: Arrays, namer: object, classes: tuple[str, ...]) -> "EpisodePart":
        """From the parts of a model file."""
        keys, peaks = (arrays.get(f"memory.{name}", np.zeros(0)) for name in ("keys", "peaks"))
        is_sorted = keys.dtype == np.uint64 and keys.ndim == 1 and (keys[1:] > keys[:-1]).all()
        fits = is_sorted and peaks.dtype == np.float32 and peaks.shape == (len(keys), len(EXCESSES))
        require(fits and (peaks >= 0).all(), "its memory of the network is out of order")
        assert isinstance(namer, TreeEnsemble)
        require(namer.outputs == len(classes), "it cannot name its episodes")
        return cls(Memory(keys, peaks), namer, classes)
