"""What a flow's hosts did lately. One running state serves training, files and live input."""

from collections.abc import Mapping

import numpy as np

from nidsmith.errors import InputError
from nidsmith.features.context_kernel import ENTRIES, NAMES, RING, TABLES, advance
from nidsmith.features.events import are_probes, port_roles

# Of each table. Together they take about 140 MB once they are full.
SLOTS = 1 << 18
CONTEXT_NAMES = (*NAMES, "is_probe", "port_role")


class Context:
    """The recent past of hosts, services and the channels between them, in bounded memory.

    A flow's values depend on the flows that came before it, and not on how they were cut into batches. While
    `journal` is a list, `update` adds its events to it, so that they can be played again after a restart.
    """

    def __init__(self, slots: int = SLOTS) -> None:
        self.journal: list[np.ndarray] | None = None
        self._arrived = 0
        self._index = np.zeros((len(TABLES), slots + 1, 2), np.int64)
        self._tables = [np.zeros(slots + 1, ENTRIES[name]) for name in TABLES]

    def update(self, events: np.ndarray) -> dict[str, np.ndarray]:
        """Take in the next flows, as `events_of` gives them. Returns a float32 column for each feature."""
        if self.journal is not None:
            self.journal.append(events)
        values, probes = np.empty((len(CONTEXT_NAMES), len(events)), np.float32), are_probes(events)
        scratch = np.zeros((4, 2 * RING), np.float32), np.zeros(2 * RING, np.int32)
        advance(
            np.require(events, None, ["C", "W"]),
            probes,
            self._arrived,
            self._index,
            *self._tables,
            *scratch,
            values,
        )
        self._arrived += len(events)
        values[len(NAMES) :] = probes, port_roles(events["port"])
        return dict(zip(CONTEXT_NAMES, values, strict=True))

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the slots that are in use, as plain arrays."""
        arrays = {"sizes": np.array([self._index.shape[1] - 1, self._arrived])}
        for name, index, table in zip(TABLES, self._index, self._tables, strict=True):
            used = np.flatnonzero(index[:-1, 0])
            arrays[f"{name}.slots"] = np.column_stack([used, index[used]])
            arrays[f"{name}.entries"] = table.view(np.uint8).reshape(len(table), -1)[used]
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Context:
        """The reverse of `arrays`. Raises InputError for arrays that it cannot have given."""
        try:
            slots, arrived = map(int, arrays["sizes"])
            if not RING <= slots <= SLOTS or slots.bit_count() != 1:
                raise ValueError(f"it has {slots} slots")
            context = cls(slots)
            context._arrived = arrived
            for name, index, table in zip(TABLES, context._index, context._tables, strict=True):
                used = arrays[f"{name}.slots"]
                index[used[:, 0]] = used[:, 1:]
                table.view(np.uint8).reshape(len(table), -1)[used[:, 0]] = arrays[f"{name}.entries"]
        except (LookupError, ValueError, TypeError) as error:
            raise InputError(f"The saved context is damaged or from another release ({error}).") from None
        return context
