from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import DESKTOP, attacks, logged, office, write_log

import nidsmith
from nidsmith.features.completeness import CompletenessCheck
from nidsmith.features.context import CONTEXT_NAMES, Context
from nidsmith.features.derived import CONTEXT
from nidsmith.features.events import events_of
from nidsmith.features.memory import CHANNEL, MEMORY_NAMES, NEIGHBOUR, NEW, SERVICE, Memory, recall_within
from nidsmith.table.addresses import mixed

SLOTS = 1 << 12


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    table = logged(office(0, hours=6), *attacks(3600).values())
    return nidsmith.read_flows(write_log(tmp_path_factory.mktemp("context") / "conn.log", table))


@pytest.fixture(scope="module")
def events(flows):
    return events_of(flows)


def of(flows, events, destination):
    return events[
        ((flows.endpoints["dst_ip"] == destination) & (flows.endpoints["src_ip"] == DESKTOP)).to_numpy()
    ]


def values_of(events, context=None):
    return np.array(list((context or Context(SLOTS)).update(events).values()))


def test_the_schema_lists_what_is_computed():
    assert CONTEXT.names == (*CONTEXT_NAMES, *MEMORY_NAMES)


def test_values_are_what_the_names_say(flows, events):
    def last(destination):
        return {
            name: column[-1] for name, column in Context(SLOTS).update(of(flows, events, destination)).items()
        }

    scan, guesses, upload = last("10.0.0.9"), last("10.0.0.22"), last("203.0.113.99")
    assert scan["pair_probed_ports_10m"] == scan["source_probed_targets_10m"] == pytest.approx(200, rel=0.01)
    assert scan["pair_probed_ports_10s"] == pytest.approx(np.exp(-np.arange(200) / 1000).sum(), rel=0.01)
    assert scan["port_probed_hosts_1d"] == scan["channel_flows_1d"] == scan["pair_probed_share_10m"] == 1
    assert guesses["channel_flows_1d"] == guesses["channel_answered_1d"] == pytest.approx(200, rel=0.01)
    assert guesses["channel_gap_median"] == guesses["channel_gap_mean"] == pytest.approx(2)
    assert guesses["channel_gap_spread"] == guesses["channel_same_port_share"] == guesses["is_probe"] == 0
    assert guesses["channel_same_sent_share"] == 1 == pytest.approx(guesses["service_sources_1d"], abs=0.01)
    assert (upload["pair_sent_bytes_1d"], upload["pair_sent_share_1d"]) == pytest.approx((2e9, 1), rel=1e-4)


@given(st.lists(st.integers(0, 2000), max_size=4))
def test_only_the_past_counts_however_it_is_cut_or_saved(events, cuts):
    context, parts = Context(SLOTS), []
    for part in np.split(events, sorted(cuts)):
        parts.append(values_of(part, context))
        context = Context.from_arrays(context.arrays())
    assert np.array_equal(np.concatenate(parts, axis=1), values_of(events))


def test_addresses_are_only_keys(events):
    renamed = events.copy()
    renamed["source"], renamed["destination"] = mixed(events["source"]), mixed(events["destination"])
    assert np.array_equal(values_of(renamed, Context()), values_of(events, Context()))


def test_gaps_do_not_depend_on_the_order_of_closing(flows, events):
    beacon = of(flows, events, "203.0.113.66")[:16]
    late = Context(SLOTS).update(beacon[[1, 0, 3, 2, 7, 4, 5, 6, 8, 9, 12, 10, 11, 14, 13, 15]])
    assert late["channel_gap_median"][-1] == pytest.approx(
        Context(SLOTS).update(beacon)["channel_gap_median"][-1]
    )


@pytest.mark.parametrize("back", [3 * 3600, 3e8])
def test_a_file_that_starts_earlier_gets_its_own_context(flows, events, back):
    context, flood = Context(SLOTS), of(flows, events, "203.0.113.80")
    context.update(flood)
    flood["time"] -= back
    assert 170 < context.update(flood)["channel_flows_10s"][-1] <= 200


def test_many_new_sources_do_not_push_out_a_beacon(flows, events):
    context, beacon = Context(SLOTS), of(flows, events, "203.0.113.66")[:30]
    context.update(beacon[:5])
    for step in range(5, len(beacon)):
        noise = np.repeat(beacon[step], SLOTS)
        noise["source"] = mixed(np.arange(SLOTS, dtype=np.uint64) + np.uint64(step * SLOTS))
        seen = context.update(np.append(noise, beacon[step]))["channel_flows_1d"][-1]
    assert seen == pytest.approx(30, rel=0.02)


def test_a_flow_without_a_time_or_an_address_stands_alone(events):
    blank = events[:40].copy()
    blank["time"][::2], blank["source"][1::2] = np.nan, 0
    context = Context(SLOTS)
    assert (context.update(blank)["channel_flows_1d"] == 1).all()
    assert np.array_equal(values_of(events, context), values_of(events))


def test_a_damaged_state_is_refused():
    with pytest.raises(nidsmith.InputError, match="damaged"):
        Context.from_arrays(Context(SLOTS).arrays() | {"pair.slots": np.array([[10**9, 1, 1]])})


def test_a_memory_knows_what_answered(flows, events):
    memory = Memory.of(events, Context(SLOTS).update(events))
    asked = np.append(np.repeat(of(flows, events, "192.0.2.80")[0], 4), of(flows, events, "203.0.113.80")[0])
    asked["source"][1], asked["destination"][2], asked["port"][3] = 1, 1, 444
    recalled = memory.recall(asked, Context(SLOTS).update(asked))
    assert recalled["familiarity"].tolist() == [CHANNEL, SERVICE, NEIGHBOUR, NEW, NEW]
    assert recalled["channel_excess"][0] == pytest.approx(0.1, rel=0.1)


def test_within_a_baseline_a_habit_is_familiar_and_one_run_is_not(flows, events):
    familiarity = recall_within(events, Context(SLOTS).update(events))["familiarity"]
    assert (of(flows, familiarity, "192.0.2.80") == CHANNEL).all()
    assert (of(flows, familiarity, "10.0.0.22") == SERVICE).all()


def test_sampled_and_shuffled_tables_are_told_from_logs(flows):
    def fault(flows):
        (check := CompletenessCheck()).add(flows)
        return check.fault

    def numbered(step):
        return replace(flows, extras=flows.tags.select(id=np.arange(len(flows)) * step))

    assert fault(flows) is fault(numbered(1)) is fault(flows.take(np.arange(len(flows))[::-1])) is None
    assert fault(flows.take(np.random.default_rng(0).permutation(len(flows)))) == "shuffled"
    assert fault(numbered(40)) == "a sample"
