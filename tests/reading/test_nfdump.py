import json
from datetime import datetime, timedelta
from threading import Event

import numpy as np
import polars as pl
import pytest

from nidsmith.io.load import Reader, ReadOptions, read_flows
from nidsmith.io.pairing import Pairing, paired
from nidsmith.io.restore import to_input_frame
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.flows import concat

NAMES = {6: "TCP", 17: "UDP"}
A, B, SIX = "10.0.0.1", "10.0.0.2", "fe80::1"
# Seconds from the start, length, source, destination, protocol, flags, packets and bytes.
RECORDS = [
    (0.5, 2.0, (B, 443), (A, 50000), 6, "...AP.SF", 4, 3000),
    (0.4, 2.0, (A, 50000), (B, 443), 6, "...AP.SF", 5, 700),
    (3, 0, (A, 53), (B, 8080), 6, "......S.", 1, 60),
    (3, 0, (SIX, 40000), ("fe80::2", 53), 17, "........", 1, 80),
    (3, 0, (B, 8080), (A, 53), 6, "...A.R..", 1, 40),
    (4, 0, (A, 50001), (B, 23), 6, "......S.", 1, 60),
    (900, 0, (B, 23), (A, 50001), 6, "...A.R..", 1, 40),
]
FLOWS = [
    (A, 443, 6, 2.1, 5, 4, 700, 3000),
    (A, 8080, 6, 0, 1, 1, 60, 40),
    (SIX, 53, 17, 0, 1, 0, 80, 0),
    (A, 23, 6, 0, 1, 0, 60, 0),
    (B, 50001, 6, 0, 1, 0, 40, 0),
]


def at(seconds, between=" "):
    return (datetime(2025, 3, 3) + timedelta(seconds=seconds)).isoformat(between, "milliseconds")


def as_csv(records):
    rows = (
        f"{at(t)},{at(t + d)},{d},{s[0]},{r[0]},{s[1]},{r[1]},{NAMES[p]},{f},{n},{size},0,0\n"
        for t, d, s, r, p, f, n, size in records
    )
    footer = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n7,4000,14,1,2,3\n"
    return "".join(["ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt\n", *rows, footer])


def as_short_csv(records):
    rows = (
        f"{at(t)},{d},{p},{s[0]},{s[1]},{r[0]},{r[1]},{n},{size},1\n" for t, d, s, r, p, _, n, size in records
    )
    return "".join(["firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n", *rows])


def as_json(records, prefix=""):
    objects = (
        {"type": "FLOW", "export_sysid": 1, f"{prefix}first": at(t, "T"), f"{prefix}last": at(t + d, "T")}
        | {"in_packets": n, "in_bytes": size, "proto": p, "tcp_flags": f, "src_port": s[1], "dst_port": r[1]}
        | {f"{end}{6 if ':' in ip else 4}_addr": ip for end, ip in (("src", s[0]), ("dst", r[0]))}
        | {"label": "<none>"}
        for t, d, s, r, p, f, n, size in records
    )
    return "[\n" + ("\n,\n" if prefix else ",\n").join(json.dumps(o, indent="\t") for o in objects) + "]\n"


def rows_of(flows):
    return flows.features.drop("src_flags", "dst_flags").insert_column(0, flows.endpoints["src_ip"]).rows()


@pytest.mark.parametrize("form", [as_csv, as_json, lambda records: as_json(records, "t_")])
def test_records_become_two_way_flows(saved, form):
    flows = read_flows(saved(form(RECORDS)))
    assert flows.schema.meter == "nfdump"
    assert rows_of(flows) == FLOWS
    assert flows.endpoints["oriented"].to_list() == [True, True, False, True, False]
    assert flows.features["dst_flags"].to_list() == ["...AP.SF", "...A.R..", None, None, None]
    assert flows.classes.is_null().all()
    assert not flows.notes
    assert read_flows(saved(to_input_frame(flows))).features.rows() == flows.features.rows()


def test_without_flags_the_ports_say_who_began(saved):
    assert rows_of(read_flows(saved(as_short_csv(RECORDS)))) == [
        FLOWS[0],
        (B, 53, 6, 0, 1, 1, 40, 60),
        *FLOWS[2:],
    ]


def test_halves_meet_across_files(saved):
    paths = [saved(as_csv(part), f"{n}.csv") for n, part in enumerate([RECORDS[:3], [], RECORDS[3:]])]
    assert rows_of(read_flows(paths)) == FLOWS


@pytest.mark.parametrize("form", [as_csv, as_json])
def test_a_pipe_reads_as_the_file_does(form):
    data, reader = form(RECORDS).encode(), Reader(ReadOptions(), builtin_schema("nfdump"), stop=Event())
    parts = paired(reader.arrivals("pipe", (data[at : at + 37] for at in range(0, len(data), 37)), live=True))
    assert rows_of(concat([part for part in parts if part is not None])) == FLOWS


def test_flows_do_not_depend_on_the_chunks_and_few_records_wait(saved, monkeypatch):
    rng, records = np.random.default_rng(0), []
    for time in np.cumsum(rng.exponential(4, 300)) + rng.normal(0, 20, 300):
        ends = [(A, int(rng.integers(50000, 50009))), (B, 80)]
        records.append((round(time, 3), 1.0, *ends[:: rng.choice([1, -1])], 6, "...AP.S.", 2, 100))
    path = saved(as_csv(records))
    with monkeypatch.context() as patch:
        patch.setattr("nidsmith.io.load.paired", iter)
        single = read_flows(path)
    monkeypatch.setattr("nidsmith.io.pairing.WAIT_RECORDS", 20)
    whole = read_flows(path)
    assert 150 < len(whole) < 290
    assert whole.features["src_packets"].sum() + whole.features["dst_packets"].sum() == 600
    for step in (7, 64):
        pairing, parts = Pairing(), []
        for start in range(0, 300, step):
            parts.append(pairing.add(single.take(np.arange(start, min(start + step, 300)))))
            assert sum(map(len, pairing._waiting.values())) <= len(pairing._held) <= 20
        flows = concat([*parts, pairing.finish()])
        assert (
            pl.concat([flows.features, flows.tags], how="horizontal").rows()
            == whole.features.hstack(whole.tags).rows()
        )


def test_both_forms_of_a_real_export_agree(real_data):
    csv, other = (read_flows(real_data / "nfdump" / f"flows.{form}.gz") for form in ("csv", "json"))
    assert csv.features.drop("duration").rows() == other.features.drop("duration").rows()
    assert csv.features["src_packets"].sum() + csv.features["dst_packets"].sum() == 4652
