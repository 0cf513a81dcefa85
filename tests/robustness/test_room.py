from dataclasses import replace

import numpy as np
import pytest

from nidsmith.robustness.perturbations import PerturbationSet, differs
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.schema.validity import is_valid, repair

METERS = ["nsl-kdd", "cic2017", "cic-corrected", "cic-java", "netflow", "zeek", "unsw-nb15", "argus"]


def wild(random, *shape):
    return np.where(random.random(shape) < 0.1, 0, 10 ** random.uniform(-1, 7, shape))


def room_of(meter, budget=1.0):
    schema = builtin_schema(meter)
    features = [replace(f, values=("a", "b")) if f.kind == "category" else f for f in schema.features]
    schema = replace(schema, features=tuple(features))
    rows = repair(schema, wild(np.random.default_rng(0), 500, len(features)))
    return PerturbationSet.of(schema, load_threat_model(None, schema), "DoS", rows, budget)


def changes_of(room):
    random, values = np.random.default_rng(1), room.rows[:, room.movable[room.chosen]]
    proposed = random.random(values.shape) < random.random((len(room), 1))
    return room.settle(np.where(proposed, wild(random, *values.shape), values))


@pytest.mark.parametrize("meter", METERS)
def test_settled_rows_are_valid_and_keep_frozen_cells(meter):
    room = room_of(meter)
    rows = changes_of(room)
    allowed = room.allows(rows)
    assert (allowed & differs(rows, room.rows).any(axis=1)).mean() > 0.3
    assert is_valid(room.schema, rows[allowed]).all()
    frozen = [room.schema.index[name] for name in room.frozen]
    np.testing.assert_array_equal(rows[:, frozen], room.rows[:, frozen])


@pytest.mark.parametrize("meter", METERS)
@pytest.mark.parametrize("damaged", [0.0, 0.05])
def test_boxes_enclose_every_allowed_row(meter, damaged):
    room, random = room_of(meter), np.random.default_rng(2)
    faults = random.choice([np.nan, np.inf, -1.0, 0.5], room.rows.shape)
    rows = np.where(random.random(faults.shape) < damaged, faults, room.rows)
    room = PerturbationSet.of(room.schema, load_threat_model(None, room.schema), "DoS", rows)
    boxes, changed = Boxes.around(room), changes_of(room)
    assert room.allows(room.rows).all()
    for rows in (room.rows, changed):
        inside = ((boxes.low <= rows) & (rows <= boxes.high)) | (boxes.nan & np.isnan(rows))
        assert inside[room.allows(rows)].all()


@pytest.mark.parametrize("budget", [1.0, 0.25, 0.0])
def test_a_sender_only_adds_and_only_within_the_budget(budget):
    room = room_of("cic-corrected", budget)
    rows = changes_of(room)
    allowed = room.allows(rows)
    for place in map(room.schema.index.get, ("duration", "fwd_bytes", "fwd_packets")):
        before, after = room.rows[allowed, place], rows[allowed, place]
        assert ((before <= after) & (after <= before * (1 + budget))).all()
        assert (after > before).any() == (budget > 0)
    window = room.schema.index["fwd_init_window"]
    assert (rows[allowed, window] < room.rows[allowed, window]).any()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("bwd_bytes", lambda value: value + 1),
        ("duration", lambda value: value - 1),
        ("fwd_packets", lambda value: 2 * value + 1),
        ("fwd_init_window", lambda value: value + 0.5),
        ("fwd_init_window", lambda value: value * np.nan),
        ("fwd_length_mean", lambda value: 2 * value + 1),
        ("fwd_length_mean", lambda value: value * np.nan),
    ],
)
def test_a_change_outside_the_threat_model_is_not_allowed(name, change):
    room = room_of("cic-corrected")
    rows, place = room.rows.copy(), room.schema.index[name]
    rows[:, place] = change(rows[:, place])
    assert not room.allows(rows).any()
