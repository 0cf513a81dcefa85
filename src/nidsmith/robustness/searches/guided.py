"""Follow the score downhill: change some features of each row's best version, and keep what helps."""

import numpy as np

from nidsmith.robustness.searches.state import SearchState

_STRETCH_ROUNDS, _MOST_STRETCHES = 12, 12
# The search goes on while a stretch evades more than this share of the rows.
_PROGRESS = 0.002
_LEAST_TRIES, _MOST_TRIES = 6, 48
# As rows fall, the queries that they would have had go to those that remain.
_TRIES_PER_ROUND = 4000


def search(trial: SearchState, random: np.random.Generator) -> None:
    descend(trial, random, _STRETCH_ROUNDS)
    for _ in range(_MOST_STRETCHES):
        before = trial.evaded.sum()
        descend(trial, random, _STRETCH_ROUNDS)
        if trial.evaded.sum() - before <= _PROGRESS * len(trial.room):
            return


def descend(trial: SearchState, random: np.random.Generator, rounds: int) -> None:
    for _ in range(rounds):
        rows = trial.open
        if not len(rows):
            return
        tries = int(np.clip(_TRIES_PER_ROUND // len(rows), _LEAST_TRIES, _MOST_TRIES))
        for part in np.array_split(rows, -(-len(rows) // 3000)):
            _step(trial, part, tries, random)


def _step(trial: SearchState, rows: np.ndarray, tries: int, random: np.random.Generator) -> None:
    indices, before = np.repeat(rows, tries), trial.scores[rows]
    current = trial.values(trial.best, indices)
    count = current.shape[1]
    # From one feature to all of them, evenly on a log scale.
    changed = random.random(current.shape, np.float32) < count ** -random.random(
        (len(indices), 1), np.float32
    )
    changed[np.arange(len(indices)), random.integers(count, size=len(indices))] = True
    proposals = current.copy()
    proposals[changed] = _fresh_values(trial, indices, changed, random)
    scores = trial.ask(indices, proposals).reshape(len(rows), tries)

    # Changes that help alone mostly help together, so try them all at once, the best having the last word.
    helped = changed.reshape(len(rows), tries, count) & (scores < before[:, None])[:, :, None]
    giver = np.where(helped, scores[:, :, None], np.inf).argmin(axis=1)[:, None, :]
    given = np.take_along_axis(proposals.reshape(helped.shape), giver, axis=1)[:, 0]
    merged = np.where(helped.any(axis=1), given, current[::tries])
    worthwhile = ((scores < before[:, None]).sum(axis=1) > 1) & ~trial.evaded[rows]
    trial.ask(rows[worthwhile], merged[worthwhile])


def _fresh_values(
    trial: SearchState, indices: np.ndarray, changed: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A value for each changed cell. A proposal draws on a benign row, another attack's best, or chance."""
    proposal, column = np.nonzero(changed)
    owner, feature = indices[proposal], trial.features[column]
    low, high = (limit[owner, column] for limit in trial.limits)
    # A third of the draws land on a limit.
    share = np.clip(random.uniform(-0.25, 1.25, len(owner)), 0, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.where(share == 1, high, low + np.expm1(share * np.log1p(high - low)))
        source = random.integers(5, size=len(indices))[proposal]
        np.copyto(values, low + share * (high - low), where=source == 0)
    # Of several attacks, the one that has come furthest.
    rivals = random.integers(len(trial.room), size=(len(indices), 4))
    peer = rivals[np.arange(len(indices)), trial.scores[rivals].argmin(axis=1)]
    np.copyto(values, trial.best[peer[proposal], feature], where=source == 1)
    if len(donors := trial.donors.rows):
        donor = random.integers(len(donors), size=len(indices))
        np.copyto(values, donors[donor[proposal], feature], where=source >= 3)
    return values
