"""Follow the score downhill: change some features of each row's best version, and keep what helps."""

import numpy as np

from nidsmith.robustness.searches.state import SearchState

_STRETCH_ROUNDS, _MOST_STRETCHES = 4, 30
# A class is searched until this many stretches in a row evade no more than this share of its rows.
_PATIENCE, _PROGRESS = 2, 0.002
_LEAST_TRIES, _MOST_TRIES = 4, 48
# As rows fall, the queries that they would have had go to those that remain.
_TRIES_PER_ROUND = 3000


def search(state: SearchState, random: np.random.Generator) -> None:
    sizes = np.bincount(state.groups)
    idle = np.zeros(len(sizes), int)
    for _ in range(_MOST_STRETCHES):
        before = state.evaded.copy()
        descend(state, random, _STRETCH_ROUNDS)
        fallen = np.bincount(state.groups[state.evaded & ~before], minlength=len(sizes))
        idle = np.where(fallen > _PROGRESS * sizes, 0, idle + 1)
        state.closed |= idle[state.groups] >= _PATIENCE


def descend(state: SearchState, random: np.random.Generator, rounds: int) -> None:
    for _ in range(rounds):
        rows = state.open
        if not len(rows):
            return
        tries = int(np.clip(_TRIES_PER_ROUND // len(rows), _LEAST_TRIES, _MOST_TRIES))
        for part in np.array_split(rows, -(-len(rows) // 3000)):
            _step(state, part, tries, random)


def _step(state: SearchState, rows: np.ndarray, tries: int, random: np.random.Generator) -> None:
    indices, before = np.repeat(rows, tries), state.scores[rows]
    current = state.values(state.best, indices)
    count = current.shape[1]
    # From one feature to all of them, evenly on a log scale.
    changed = random.random(current.shape, np.float32) < count ** -random.random(
        (len(indices), 1), np.float32
    )
    changed[np.arange(len(indices)), random.integers(count, size=len(indices))] = True
    proposals = current.copy()
    proposals[changed] = _fresh_values(state, indices, changed, random)
    scores = state.ask(indices, proposals).reshape(len(rows), tries)

    # Changes that help alone mostly help together, so try them all at once, the best having the last word.
    helped = changed.reshape(len(rows), tries, count) & (scores < before[:, None])[:, :, None]
    giver = np.where(helped, scores[:, :, None], np.inf).argmin(axis=1)[:, None, :]
    given = np.take_along_axis(proposals.reshape(helped.shape), giver, axis=1)[:, 0]
    merged = np.where(helped.any(axis=1), given, current[::tries])
    worthwhile = ((scores < before[:, None]).sum(axis=1) > 1) & ~state.evaded[rows]
    state.ask(rows[worthwhile], merged[worthwhile])


def _fresh_values(
    state: SearchState, indices: np.ndarray, changed: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A value for each changed cell. A proposal draws on a benign row, another attack's best, or chance."""
    proposal, column = np.nonzero(changed)
    owner, feature = indices[proposal], state.features[column]
    low, high = (limit[owner, column] for limit in state.limits)
    # A third of the draws land on a limit.
    share = np.clip(random.uniform(-0.25, 1.25, len(owner)), 0, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.where(share == 1, high, low + np.expm1(share * np.log1p(high - low)))
        source = random.integers(5, size=len(indices))[proposal]
        np.copyto(values, low + share * (high - low), where=source == 0)
    # Of several attacks of the same class, the one that has come furthest.
    first, last = (np.searchsorted(state.groups, state.groups[indices], side) for side in ("left", "right"))
    rivals = random.integers(first, last, size=(4, len(indices))).T
    peer = rivals[np.arange(len(indices)), state.scores[rivals].argmin(axis=1)]
    np.copyto(values, state.best[peer[proposal], feature], where=source == 1)
    if len(donors := state.donors.rows):
        donor = random.integers(len(donors), size=len(indices))
        np.copyto(values, donors[donor[proposal], feature], where=source >= 3)
    return values
