"""What a description grants, done to simulated conversations and metered again, stays inside the box."""

import io

import numpy as np
import pytest
from robustness import edits

from nidsmith.capture.meter import Meter
from nidsmith.capture.profiles import PROFILES
from nidsmith.capture.simulator.pcap_writer import write_header, write_packets
from nidsmith.capture.simulator.simulate import simulate
from nidsmith.capture.tally import FIN
from nidsmith.features.connection import VIEW
from nidsmith.features.derived import with_features
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.robustness.proof.boxes import Boxes
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.threat_files import load_threat_model
from nidsmith.table.flows import concat

GRANTED = [
    *(("DoS", edit) for edit in edits.CLIENT),
    *(("Probe", edit) for edit in edits.SCANNER),
    *(("Botnet", edit) for edit in edits.OWNER),
]
NOT_GRANTED = [("DoS", edits.pick_port), ("Probe", edits.pick_replies)]
# Each meter's columns for the duration, both sides' packets and bytes, the bytes before TCP, and a second.
COUNTERS = {
    "zeek": ("duration orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes orig_bytes resp_bytes", 20, 1),
    "suricata": ("duration pkts_toserver pkts_toclient bytes_toserver bytes_toclient", 34, 1),
    "netflow": ("duration in_pkts out_pkts in_bytes out_bytes", 20, 1000),
    "nfdump": ("duration src_packets dst_packets src_bytes dst_bytes", 20, 1),
    "argus": ("duration src_packets packets src_bytes bytes", 34, 1),
    "unsw-nb15": ("dur spkts dpkts sbytes dbytes", 34, 1),
}


@pytest.fixture(scope="module")
def conversations():
    """Each has a client port of its own, by which its flows are known."""
    packets = simulate(size=60)
    packets = packets[packets["protocol"] != 1]
    ends = [packets[end].astype(np.int64) * 65536 + packets[f"{end}_port"] for end in ("src", "dst")]
    _, numbers = np.unique(np.sort(ends, axis=0), axis=1, return_inverse=True)
    return [packets[numbers == number] for number in range(numbers.max() + 1)]


def metered(conversations, profile):
    """The schema, and a row for each conversation: all NaN unless the meter sees it as one flow."""
    for number, packets in enumerate(conversations):
        mine = edits.own(packets)
        packets["src_port"][mine] = packets["dst_port"][~mine] = 32768 + number
    packets, file, meter = (
        np.concatenate(conversations),
        io.BytesIO(),
        Meter(PROFILES.get(profile, PROFILES["corrected"]), 2**14),
    )
    write_header(file)
    write_packets(file, packets[np.argsort(packets["time"], kind="stable")])
    meter.open("edited")
    flows = concat([*meter.feed(file.getvalue()), *meter.finish(), meter.take()])
    ports = np.maximum(*(flows.endpoints[end].to_numpy() for end in ("src_port", "dst_port"))) - 32768
    whole = (flows.features["fwd_packets"] + flows.features["bwd_packets"]).to_numpy() == [
        len(conversations[port]) for port in ports
    ]
    flows = with_features(flows, VIEW) if profile == "connection" else flows
    rows = np.full((len(conversations), len(flows.schema.features)), np.nan)
    rows[ports[whole]] = flows.to_array()[whole]
    return flows.schema, rows


def counted(conversations, meter):
    names, below, second = COUNTERS[meter]
    schema = builtin_schema(meter).select(["dst_port", *names.split()])
    rows = np.zeros((len(conversations), len(schema.features)))
    for row, packets in zip(rows, conversations, strict=True):
        sides = packets[edits.own(packets)], packets[~edits.own(packets)]
        values = [packets["dst_port"][0], np.ptp(packets["time"]) / 1e6 * second, *map(len, sides)]
        values += [(side["payload"] + side["header"] + below).sum() for side in sides]
        values += [side["payload"].sum() for side in sides]
        if meter == "argus":
            values[3], values[5] = values[2] + values[3], values[4] + values[5]
        row[[schema.index[name] for name in ("dst_port", *names.split())]] = values[: len(row)]
    return schema, rows


def until_first_fin(packets):
    return packets[: np.argmax(np.append(packets["flags"][:-1] & FIN > 0, True)) + 1]


@pytest.mark.parametrize("meter", ["corrected", "cic2017", "connection", *COUNTERS])
def test_every_granted_change_stays_inside_the_box(meter, conversations):
    measure, random = counted if meter in COUNTERS else metered, np.random.default_rng(0)
    # That meter ends a flow at its first FIN.
    originals = (
        [until_first_fin(packets) for packets in conversations] if meter == "cic2017" else conversations
    )
    schema, rows = measure([packets.copy() for packets in originals], meter)
    threat = load_threat_model(None, schema)
    roles = ("DoS", "Probe", "Botnet")
    boxes = {attack: Boxes.around(PerturbationSet.of(schema, threat, attack, rows)) for attack in roles}
    for attack, edit in (*GRANTED, *NOT_GRANTED):
        _, changed = measure([edit(packets.copy(), random) for packets in originals], meter)
        whole, box = ~np.isnan(rows[:, 0] + changed[:, 0]), boxes[attack]
        slack = 1e-6 * np.abs(np.nan_to_num(changed, posinf=0))
        inside = ((box.low <= changed + slack) & (changed - slack <= box.high)) | (
            box.nan & np.isnan(changed)
        )
        outside = [
            name for name, fits in zip(schema.names, inside[whole].all(axis=0), strict=True) if not fits
        ]
        assert whole.mean() > 0.4, edit.__name__
        assert bool(outside) == ((attack, edit) in NOT_GRANTED), (edit.__name__, outside)
