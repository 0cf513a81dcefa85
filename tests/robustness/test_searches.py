"""What every search must do, and what the driver lets none of them do."""

from dataclasses import dataclass

import numpy as np
import pytest

from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.searches import guided
from nidsmith.robustness.searches.searching import OPENING_SEARCHES, trim
from nidsmith.robustness.searches.state import Donors, SearchState
from nidsmith.robustness.target import Target
from nidsmith.schema.feature import Feature
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, ThreatModel

SCHEMA = Schema(
    "toy",
    (
        Feature("bytes", "count", low=0),
        Feature("window", "code", low=0, high=1000),
        Feature("peer"),
        Feature("half"),
    ),
    (Relation("half", "=", "bytes / 2"),),
)
THREAT = ThreatModel(allow=(Allowance(free=("window",), grow={"bytes": "100%"}),))
ROWS = 60
every_search = pytest.mark.parametrize("search", [*OPENING_SEARCHES.values(), guided.search])


@dataclass
class Rule(Target):
    """Alerts on a large window, which the attacker sets, or on what the peer sends, which it cannot."""

    asked: int = 0

    def scores(self, rows, sources):
        self.asked += len(rows)
        return np.maximum(rows[:, 1] - 300, rows[:, 2])

    def alerts(self, rows, sources):
        return (rows[:, 1] > 300) | (rows[:, 2] > 0)


def new_state(threat=THREAT, donors=200):
    random, target = np.random.default_rng(0), Rule()
    size = random.integers(10, 100, ROWS + donors)
    attack = np.arange(len(size)) < ROWS
    window = np.where(attack, 900, random.integers(20, size=len(size)))
    rows = np.column_stack([size, window, np.where(np.arange(len(size)) < 10, 1, -1), size / 2])
    pool = Donors.among(target, rows[~attack], np.arange(donors), rows[attack])
    return SearchState(target, PerturbationSet.of(SCHEMA, threat, "any", rows[attack]), np.arange(ROWS), pool)


def searched(search, state):
    search(state, np.random.default_rng(5))
    return state


@every_search
def test_it_evades_where_that_is_possible_and_nowhere_else(search):
    state = searched(search, new_state())
    assert not state.evaded[:10].any()
    assert state.evaded[10:].all()
    assert state.allowed.allows(state.best).all()
    assert (state.target.alerts(state.best, state.sources) != state.evaded).all()
    assert state.queries.sum() == state.target.asked - ROWS


@every_search
def test_the_same_seed_gives_the_same_rows(search):
    np.testing.assert_array_equal(searched(search, new_state()).best, searched(search, new_state()).best)


@every_search
def test_it_copes_with_nothing_to_change_or_to_borrow(search):
    assert not searched(search, new_state(ThreatModel())).queries.any()
    state = searched(search, new_state(donors=0))
    assert state.allowed.allows(state.best).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -7.3, 1e300])
def test_the_driver_keeps_any_proposal_within_the_threat_model(value):
    state = new_state()
    state.ask(np.arange(ROWS), np.full((ROWS, 2), value))
    size, window, peer, half = state.best.T
    assert (
        (state.allowed.rows[:, 0] <= size) & (size <= 2 * state.allowed.rows[:, 0]) & (half == size / 2)
    ).all()
    assert np.isin(window, [0, 900]).all()
    assert (peer == state.allowed.rows[:, 2]).all()


def test_trimming_leaves_only_the_change_that_matters():
    state = new_state()
    state.ask(np.arange(ROWS), np.tile([1e3, 0], (ROWS, 1)))
    needed = trim(state, np.flatnonzero(state.evaded))
    assert (needed == [False, True]).all()
    np.testing.assert_array_equal(state.best[10:, [0, 2, 3]], state.allowed.rows[10:, [0, 2, 3]])
