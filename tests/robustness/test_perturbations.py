from dataclasses import replace

import numpy as np
import pytest

from nidsmith.robustness.one_hot import with_one_hot
from nidsmith.robustness.perturbations import PerturbationSet, differs
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.feature import Feature
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, ThreatModel
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.schema.validity import is_valid, repair

METERS = ["nsl-kdd", "cic2017", "cic-corrected", "cic-java", "netflow", "zeek", "unsw-nb15", "argus"]


def wild(random, *shape):
    return np.where(random.random(shape) < 0.1, 0, 10 ** random.uniform(-1, 7, shape))


def perturbations_of(meter, budget=1.0):
    schema = builtin_schema(meter)
    features = [replace(f, values=("a", "b")) if f.kind == "category" else f for f in schema.features]
    schema = replace(schema, features=tuple(features))
    rows = repair(schema, wild(np.random.default_rng(0), 500, len(features)))
    return PerturbationSet.of(schema, load_threat_model(None, schema), "DoS", rows, budget)


def changes_of(allowed):
    random, values = np.random.default_rng(1), allowed.rows[:, allowed.movable[allowed.chosen]]
    proposed = random.random(values.shape) < random.random((len(allowed), 1))
    return allowed.settle(np.where(proposed, wild(random, *values.shape), values))


@pytest.mark.parametrize("meter", METERS)
def test_settled_rows_are_valid_and_keep_frozen_cells(meter):
    allowed = perturbations_of(meter)
    rows = changes_of(allowed)
    valid = allowed.allows(rows)
    assert (valid & differs(rows, allowed.rows).any(axis=1)).mean() > 0.3
    assert is_valid(allowed.schema, rows[valid]).all()
    frozen = [allowed.schema.index[name] for name in allowed.frozen]
    np.testing.assert_array_equal(rows[:, frozen], allowed.rows[:, frozen])


@pytest.mark.parametrize("meter", METERS)
@pytest.mark.parametrize("damaged", [0.0, 0.05])
def test_boxes_enclose_every_allowed_row(meter, damaged):
    allowed, random = perturbations_of(meter), np.random.default_rng(2)
    faults = random.choice([np.nan, np.inf, -1.0, 0.5], allowed.rows.shape)
    rows = np.where(random.random(faults.shape) < damaged, faults, allowed.rows)
    allowed = PerturbationSet.of(allowed.schema, load_threat_model(None, allowed.schema), "DoS", rows)
    boxes, changed = Boxes.around(allowed), changes_of(allowed)
    assert allowed.allows(allowed.rows).all()
    for rows in (allowed.rows, changed):
        inside = ((boxes.low <= rows) & (rows <= boxes.high)) | (boxes.nan & np.isnan(rows))
        assert inside[allowed.allows(rows)].all()


@pytest.mark.parametrize("budget", [1.0, 0.25, 0.0])
def test_a_sender_keeps_within_the_budget(budget):
    allowed = perturbations_of("cic-corrected", budget)
    rows = changes_of(allowed)
    valid = allowed.allows(rows)
    for name, absolute in {"duration": 5e6, "fwd_bytes": 1460, "fwd_packets": 10}.items():
        before, after = (cells[valid, allowed.schema.index[name]] for cells in (allowed.rows, rows))
        assert (after >= before - budget * np.maximum(before / 5, 2)).all()
        assert (after <= before + budget * np.maximum(before, absolute)).all()
        assert (after > 2 * before).any() == (after < before).any() == (budget > 0)
    window = allowed.schema.index["fwd_init_window"]
    assert (rows[valid, window] < allowed.rows[valid, window]).any()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("bwd_bytes", lambda value: value + 1),
        ("duration", lambda value: value // 2 - 1),
        ("fwd_packets", lambda value: 2 * value + 11),
        ("fwd_init_window", lambda value: value + 0.5),
        ("fwd_init_window", lambda value: value * np.nan),
        ("fwd_length_mean", lambda value: 2 * value + 1),
        ("fwd_length_mean", lambda value: value * np.nan),
    ],
)
def test_a_change_outside_the_threat_model_is_not_allowed(name, change):
    allowed = perturbations_of("cic-corrected")
    rows, place = allowed.rows.copy(), allowed.schema.index[name]
    rows[:, place] = change(rows[:, place])
    assert not allowed.allows(rows).any()


def zeek_box(attack, threat=None, **cells):
    schema = builtin_schema("zeek").select(["dst_port", *cells])
    row = np.array([[(cells | {"dst_port": 23})[name] for name in schema.names]])
    boxes = Boxes.around(PerturbationSet.of(schema, load_threat_model(threat, schema), attack, row))
    return dict(zip(schema.names, zip(boxes.low[0], boxes.high[0], strict=True), strict=True))


PROBE = {"duration": np.nan, "orig_bytes": np.nan, "resp_bytes": np.nan, "orig_pkts": 1, "resp_pkts": 0}
TALK = {"duration": 10, "orig_bytes": 2000, "resp_bytes": 500, "orig_pkts": 20, "resp_pkts": 15}


def test_unset_values_may_be_set_unless_a_file_says_nothing_of_them():
    box = zeek_box("Probe", **PROBE)
    assert (box["duration"], box["orig_bytes"], box["resp_bytes"]) == ((0, 5), (0, 1460), (0, 0))
    older = ThreatModel(allow=(Allowance(grow={"duration": 5.0}),))
    assert zeek_box("Probe", older, **PROBE)["duration"] == (np.inf, -np.inf)


@pytest.mark.parametrize(
    ("attack", "cells", "port", "reply"),
    [
        ("SSH-Patator", TALK, (23, 23), (500, 500)),
        ("PortScan", TALK, (0, 65535), (500, 500)),
        ("C&C-HeartBeat", PROBE, (0, 65535), (0, np.inf)),
        ("Malicious", TALK, (0, 65535), (0, np.inf)),
        ("Malicious", PROBE, (0, 65535), (0, 0)),
    ],
)
def test_the_role_decides_on_the_port_and_the_replies(attack, cells, port, reply):
    box = zeek_box(attack, **cells)
    assert (box["dst_port"], box["resp_bytes"]) == (port, reply)


@pytest.mark.parametrize(("declared", "peak"), [(True, 10), (False, np.inf)])
def test_only_a_declared_relation_confines_and_any_equality_makes_follow(declared, peak):
    features = tuple(
        Feature(name, "count" if name != "twice" else "real", low=0)
        for name in ("cap", "size", "peak", "twice")
    )
    relations = (Relation("peak", "<=", "cap", declared), Relation("twice", "=", "2 * size", declared))
    threat = ThreatModel(allow=(Allowance(free=("peak",), grow={"size": "100%"}),))
    allowed = PerturbationSet.of(
        Schema("toy", features, relations), threat, "any", np.array([[10, 10, 5, 20]])
    )
    boxes = Boxes.around(allowed)
    assert boxes.high[0, 2] == peak
    assert (boxes.low[0, 3], boxes.high[0, 3]) == pytest.approx((19.9, 40.2), abs=0.05)
    assert allowed.settle(np.array([[15.0, 3000]])).tolist() == [[10, 15, min(peak, 3000), 30]]


def test_one_hot_groups_are_found_and_keep_exactly_one_flag():
    random, names = np.random.default_rng(0), ["tcp", "udp", "icmp", "syn", "way_in", "fin", "way_out"]
    rows = np.hstack([np.eye(3)[random.integers(3, size=200)], random.integers(2, size=(200, 4))])
    rows[:, 6] = 1 - rows[:, 4]
    schema = Schema("toy", tuple(Feature(name, "binary") for name in names))
    threat = with_one_hot(ThreatModel(allow=(Allowance(free=("udp", "syn")),)), schema, rows)
    assert set(threat.one_hot) == {("tcp", "udp", "icmp"), ("way_in", "way_out")}
    allowed = PerturbationSet.of(schema, threat, "any", rows)
    changed = allowed.settle(random.random((200, 4)))
    assert allowed.allows(changed).all()
    assert (changed[:, :3].sum(axis=1) == 1).all()
    assert 0.3 < differs(changed, rows)[:, :3].any(axis=1).mean() < 1
    changed[:, :2] = 1
    assert not allowed.allows(changed).any()
