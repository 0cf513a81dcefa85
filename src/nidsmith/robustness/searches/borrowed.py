"""Copy every movable feature from a benign row. It needs no scores, and every other search has to beat it."""

from collections.abc import Sequence

import numpy as np

from nidsmith.robustness.searches.state import SearchState

# Few tries first, since most rows that fall do so at once.
_TRIES = (1, 2, 7, 22)


def search(state: SearchState, random: np.random.Generator, rounds: Sequence[int] = _TRIES) -> None:
    for tries in rounds if len(state.donors.rows) else ():
        indices = np.repeat(state.open, tries)
        state.ask(
            indices,
            state.values(state.donors.rows, random.integers(len(state.donors.rows), size=len(indices))),
        )
