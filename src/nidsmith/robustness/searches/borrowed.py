"""Copy every movable feature from a benign row. It needs no scores, and every other search has to beat it."""

import numpy as np

from nidsmith.robustness.searches.state import SearchState

# Few tries first, since most rows that fall do so at once.
_TRIES = (1, 1, 2, 4, 8, 16)


def search(trial: SearchState, random: np.random.Generator) -> None:
    for tries in _TRIES if len(trial.donors.rows) else ():
        indices = np.repeat(trial.open, tries)
        trial.ask(
            indices,
            trial.values(trial.donors.rows, random.integers(len(trial.donors.rows), size=len(indices))),
        )
