"""Small made-up tables in the known formats."""

import numpy as np
import polars as pl

from nidsmith.io.columns.catalog import known_formats
from nidsmith.schema.builtin import builtin_schema

FORMATS = {known.name: known for known in known_formats()}


def generic(rows=120):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "Bytes Out": random.integers(0, 5000, rows),
            "rate": random.random(rows).round(4),
            "Proto": random.choice(["tcp", "udp"], rows),
            "label": random.choice(["normal", "scan", "flood"], rows),
        }
    )


def cic(spelling, meter="cic2017", labels=("BENIGN", "Bot"), **values):
    """`spelling` picks each feature's heading: 0 as the latest builds write it, 1 as in 2017, 2 in short."""
    names = FORMATS["cic2017"].features
    short = ("Pkt", "Byts", "Cnt", "Tot ", " Tot", "Len", "Blk", "Seg Size")

    def heading(name):
        if spelling == 2:
            return next((h for h in names[name][:0:-1] if any(s in h for s in short)), names[name][0])
        return names[name][min(spelling, len(names[name]) - 1)]

    columns = {heading(name): [values.get(name, 1)] * len(labels) for name in builtin_schema(meter).names}
    return pl.DataFrame({**columns, "Label": labels})


def nsl_line(label="normal", tail=",21", service="http"):
    return (
        f"0,tcp,{service},SF,200,4000,"
        + "0," * 16
        + "3,3,"
        + "0.25," * 7
        + "9,9,"
        + "0.50," * 8
        + label
        + tail
    )


ZEEK_FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes conn_state "
    "missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"
).replace(" ", "\t")
ZEEK_ROW = "1700000000.5 C1 10.0.0.1 5000 10.0.0.2 53 udp - - - - S0 0 D 1 76 0 0 -".replace(" ", "\t")


def zeek_log(fields="", tails=("", "")):
    rows = "".join(f"{ZEEK_ROW}{tail}\n" for tail in tails)
    return f"#separator \\x09\n#path\tconn\n#fields\t{ZEEK_FIELDS}{fields}\n#types\ttime\n{rows}#close\tnow\n"


EVE_ALERT = '{"timestamp":"2024-01-01T10:00:00.0+0200","flow_id":7,"event_type":"alert","pcap_cnt":3}\n'
EVE_FLOW = (
    '{"timestamp":"2024-01-01T10:00:09.0+0200","flow_id":1374195536821504,"event_type":"flow",'
    '"src_ip":"10.0.0.1","src_port":5000,"dest_ip":"10.0.0.2","dest_port":445,"proto":"TCP",'
    '"flow":{"pkts_toserver":2,"pkts_toclient":1,"bytes_toserver":120,"bytes_toclient":60,'
    '"start":"2024-01-01T10:00:01.000000+0200","end":"2024-01-01T10:00:03.500000+0200","state":"closed"},'
    '"tcp":{"tcp_flags_ts":"02"}}\n'
)
