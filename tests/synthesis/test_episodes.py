from dataclasses import replace

import numpy as np

from nidsmith.features.derived import TRAFFIC
from nidsmith.features.events import EVENT
from nidsmith.synthesis.episodes.generator import make_flows
from nidsmith.synthesis.episodes.kinds import head_features, kind_named, known_kinds
from nidsmith.synthesis.episodes.network import Network
from nidsmith.synthesis.episodes.staging import stage
from nidsmith.synthesis.episodes.tactics import changed

NO_NETWORK = Network.of(np.zeros(0, EVENT))


def test_every_kind_gives_valid_rows_and_the_seed_fixes_them():
    kinds = [replace(kind, episodes=3) for kind in known_kinds()]
    first, again = (stage(kinds, NO_NETWORK, np.random.default_rng(3)) for _ in range(2))
    rows = first.rows(TRAFFIC.names)
    low, high = np.array([feature.bounds for feature in TRAFFIC.features]).T
    assert ((low <= rows) & (rows <= high)).all()
    assert np.array_equal(rows, again.rows(TRAFFIC.names))
    assert set(first.of_kinds("label")[first.attacks]) == {"Scan", "Brute Force", "Flood", "Beacon", "Upload"}
    assert {kind.head for kind in kinds if kind.label} == set(head_features())


def test_an_episode_sees_no_other():
    kind = changed(replace(kind_named("beacon"), episodes=20), {"flows": 30, "gap": 5, "cover": 0})
    staged = stage([kind], NO_NETWORK, np.random.default_rng(0))
    assert np.allclose(staged.columns["channel_flows_1d"], staged.place + 1, rtol=0.01)


def test_episodes_take_sizes_and_the_clock_from_the_network():
    events = np.zeros(5000, EVENT)
    events["time"], events["source"], events["sent_bytes"], events["reply_bytes"] = np.arange(5000), 1, 777, 1
    network, rng = Network.of(events), np.random.default_rng(0)
    kind = changed(replace(kind_named("beacon"), borrowed=1.0, episodes=10), {"sent_noise": 0})
    assert np.median(make_flows(kind, network, rng)[0]["sent_bytes"]) == 777
    staged = stage([kind], network, rng)
    assert staged.ordinary.any() and not (staged.columns["channel_gap_median"] % 1).any()
