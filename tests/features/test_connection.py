import polars as pl
import pytest
from networks import METERS, attacks, connections, logged, office, write_log

import nidsmith
from nidsmith.commands.demo import write_capture
from nidsmith.features.connection import ANSWERED, REFUSED, UNANSWERED, VIEW, has_view, view_features
from nidsmith.features.events import are_probes, events_of
from nidsmith.io.load import stream_flows
from nidsmith.table.flows import concat


@pytest.mark.parametrize("meter", METERS)
def test_every_meter_gives_the_same_view(meter, tmp_path):
    table = logged(office(0, hours=1), *(flows[:3] for flows in attacks(0).values())).sort("time", "port")
    flows = nidsmith.read_flows(write_log(tmp_path / "log.txt", table, meter))
    view = view_features(flows).with_columns(flows.tags["time"]).sort("time", "conn_port")
    outcomes = table["state"].replace_strict({"ok": ANSWERED, "refused": REFUSED, "silent": UNANSWERED})
    assert view["conn_outcome"].to_list() == outcomes.to_list()
    for ours, theirs in (
        ("port", "port"),
        ("sent_bytes", "sent"),
        ("reply_bytes", "reply"),
        ("seconds", "seconds"),
    ):
        assert view[f"conn_{ours}"].to_list() == pytest.approx(table[theirs].to_list(), rel=1e-6, abs=0.002)
    assert view["conn_midstream"].sum() == 0


def test_both_profiles_of_the_meter_see_the_same_payload(tmp_path):
    write_capture(capture := tmp_path / "sample.pcap", seed=1, size=100)
    views = [
        view_features(concat(list(stream_flows(capture, meter=name)))) for name in ("corrected", "cic2017")
    ]
    assert views[0].columns == list(VIEW.names)
    assert views[1]["conn_reply_bytes"].sum() == pytest.approx(views[0]["conn_reply_bytes"].sum(), rel=0.02)


def test_a_table_of_unknown_origin_has_no_view():
    flows = nidsmith.read_flows(pl.DataFrame({"a": [1, 2], "b": [3.5, 1], "label": ["benign", "bad"]}))
    assert not has_view(flows.schema)
    with pytest.raises(nidsmith.InputError, match="no flow log of a known meter"):
        view_features(flows)


def test_what_nobody_need_answer_is_no_probe(tmp_path):
    hosts = ["10.0.0.7", "224.0.0.251", "10.0.0.255", "ff02::fb", "10.0.0.8"]
    table = connections(range(5), hosts, [5353] * 4 + [50_000], sent=40, state="silent", proto="udp")
    table = table.with_columns(sport=pl.Series([40_000] * 4 + [53]))
    events = events_of(nidsmith.read_flows(write_log(tmp_path / "conn.log", table)))
    assert are_probes(events).tolist() == [True, False, False, False, False]
