"""Running every search on one class, and finding out what its evasions need."""

from dataclasses import dataclass

import numpy as np

from nidsmith.robustness.perturbations import PerturbationSet, differs, take_rows
from nidsmith.robustness.searches import borrowed, gan, guided
from nidsmith.robustness.searches.state import Donors, Search, SearchState
from nidsmith.robustness.target import Target

# Each starts from the unchanged rows, so that they can be compared.
OPENING_SEARCHES: dict[str, Search] = {"borrowed": borrowed.search, "gan": gan.search}
_BRIEF_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """`trial` holds the worst case of each row. `evaded_by` marks the rows that fell to each search."""

    trial: SearchState
    evaded_by: dict[str, np.ndarray]


def run_searches(
    target: Target, room: PerturbationSet, sources: np.ndarray, donors: Donors, random: np.random.Generator
) -> SearchOutcome:
    """The guided search goes on from the best that the opening searches found."""
    worst, evaded_by = SearchState(target, room, sources, donors), {}
    for name, search in OPENING_SEARCHES.items():
        trial = SearchState(target, room, sources, donors)
        search(trial, random)
        evaded_by[name] = trial.evaded.copy()
        worst.adopt(trial)
    guided.search(worst, random)
    return SearchOutcome(worst, evaded_by | {"guided": worst.evaded.copy()})


def search_briefly(trial: SearchState, random: np.random.Generator) -> None:
    borrowed.search(trial, random)
    guided.descend(trial, random, _BRIEF_ROUNDS)


def search_again(earlier: SearchState, room: PerturbationSet, random: np.random.Generator) -> SearchState:
    """Try the rows that fell once more in `room`, a smaller one for them alone, starting from what worked."""
    fallen = np.flatnonzero(earlier.evaded)
    trial = SearchState(earlier.target, room, earlier.sources[fallen], earlier.donors)
    trial.ask(np.arange(len(fallen)), earlier.values(earlier.best, fallen))
    search_briefly(trial, random)
    return trial


def trim(trial: SearchState) -> tuple[np.ndarray, np.ndarray]:
    """The evasive rows with every needless change undone, and for each which of `trial.features` it needs."""
    fallen = np.flatnonzero(trial.evaded)
    room, sources, rows = trial.room.take(fallen), trial.sources[fallen], take_rows(trial.best, fallen)
    original, values = room.rows[:, trial.features], rows[:, trial.features]
    # Schemas list totals before the statistics that follow them, and the totals should get the credit.
    for column in reversed(range(len(trial.features))):
        indices = np.flatnonzero(differs(values[:, column], original[:, column]))
        if not len(indices):
            continue
        part, proposals = room.take(indices), take_rows(values, indices)
        proposals[:, column] = original[indices, column]
        simpler = part.settle(proposals)
        passes = part.allows(simpler) & ~trial.target.alerts(simpler, sources[indices])
        rows[indices[passes]], values[indices[passes]] = simpler[passes], proposals[passes]
    return rows, differs(values, original)
