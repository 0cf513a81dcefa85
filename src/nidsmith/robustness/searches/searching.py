"""Running every search on a set of rows, and finding out what its evasions need."""

import numpy as np

from nidsmith.robustness.perturbations import PerturbationSet, differs, take_rows
from nidsmith.robustness.searches import borrowed, gan, guided
from nidsmith.robustness.searches.state import Search, SearchState

# Each starts from the unchanged rows, so that they can be compared.
OPENING_SEARCHES: dict[str, Search] = {"borrowed": borrowed.search, "gan": gan.search}
_BRIEF_TRIES, _BRIEF_ROUNDS = (2, 8), 2
# Enough for all but a few rows, whose changes hang together.
_MOST_TRIMS = 30


def open_searches(state: SearchState, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Which rows fall to each opening search. `state` keeps the best of them, for the guided search."""
    evaded_by = {}
    for name, search in OPENING_SEARCHES.items():
        own = state.anew(state.allowed, np.arange(len(state.allowed)))
        search(own, random)
        evaded_by[name] = own.evaded
        state.adopt(own)
    return evaded_by


def search_briefly(state: SearchState, random: np.random.Generator) -> None:
    borrowed.search(state, random, _BRIEF_TRIES)
    guided.descend(state, random, _BRIEF_ROUNDS)


def search_again(
    earlier: SearchState, fallen: np.ndarray, allowed: PerturbationSet, random: np.random.Generator
) -> SearchState:
    """Try the rows at `fallen` once more with the smaller changes `allowed`, starting from what worked."""
    state = earlier.anew(allowed, fallen)
    state.ask(np.arange(len(fallen)), state.values(earlier.best, fallen))
    search_briefly(state, random)
    return state


def trim(state: SearchState, fallen: np.ndarray) -> np.ndarray:
    """Undo every needless change in the best rows at `fallen`. Gives which of `state.features` each needs.

    Each row undoes a run of its changes at a time: longer after a success, and shorter after a failure.
    """
    values, original = state.values(state.best, fallen), state.values(state.allowed.rows, fallen)
    untried = differs(values, original)
    run = np.maximum(untried.sum(axis=1) // 2, 1)
    for _ in range(_MOST_TRIMS):
        busy = np.flatnonzero(untried.any(axis=1))
        # Schemas list totals before the statistics that follow them, and the totals should get the credit.
        undone = untried[busy] & (untried[busy, ::-1].cumsum(axis=1)[:, ::-1] <= run[busy, None])
        proposals = np.where(undone, original[busy], values[busy])
        passes = _replace_best(state, fallen[busy], proposals)
        values[busy[passes]] = proposals[passes]
        tried = undone.sum(axis=1)
        untried[busy] &= ~(undone & (passes | (tried == 1))[:, None])
        run[busy] = np.where(passes, 2 * tried, np.where(tried == 1, 4, tried // 2))
    return differs(values, original)


def trim_alike(state: SearchState, fallen: np.ndarray, kept: np.ndarray) -> None:
    """A single try to undo, in the best rows at `fallen`, all changes but those in the mask `kept`."""
    best, original = state.values(state.best, fallen), state.values(state.allowed.rows, fallen)
    _replace_best(state, fallen, np.where(kept, best, original))


def _replace_best(state: SearchState, indices: np.ndarray, proposals: np.ndarray) -> np.ndarray:
    """Which proposals evade too. Those become their rows' best."""
    if not len(indices):
        return np.zeros(0, bool)
    allowed = state.allowed.take(indices)
    rows = allowed.settle(proposals)
    passes = allowed.allows(rows) & ~state.target.alerts(rows, state.sources[indices])
    state.best[indices[passes]] = take_rows(rows, np.flatnonzero(passes))
    return passes
