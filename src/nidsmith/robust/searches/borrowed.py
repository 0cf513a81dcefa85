"""Copy every movable feature from a benign row. It needs no scores, and every other search has to beat it."""

import numpy as np

from nidsmith.robust.trial import Trial

# Few tries first, since most rows that fall do so at once.
_TRIES = (1, 1, 2, 4, 8, 16)


def search(trial: Trial, random: np.random.Generator) -> None:
    for tries in _TRIES if len(trial.donors.rows) else ():
        places = np.repeat(trial.open, tries)
        trial.ask(
            places, trial.values(trial.donors.rows, random.integers(len(trial.donors.rows), size=len(places)))
        )
