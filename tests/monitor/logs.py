"""Small made-up flow logs, in which the port gives the class away."""

import json
from datetime import UTC, datetime

START = 1_741_000_000  # 2025-03-03 11:06:40 UTC
CLASSES = {443: "Benign", 53: "Benign", 22: "Brute Force", 8443: "Beacon", 80: "Flood"}
FIELDS = [
    "ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service", "duration",
    "orig_bytes", "resp_bytes", "conn_state", "local_orig", "local_resp", "missed_bytes", "history",
    "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes",
]  # fmt: skip


def flow(second=0.0, source="10.0.0.5", target="198.51.100.9", port=443, answered=True, uid="C", **more):
    sent, received, replies = (341, 500, 4) if answered else (0, 0, 0)
    values = [START + second, uid, source, 40000, target, port, "tcp", None, 0.25, sent, received]
    values += [
        "SF" if answered else "S0",
        None,
        None,
        0,
        "S",
        5,
        sent + 260,
        replies,
        received + 52 * replies,
    ]
    return dict(zip(FIELDS, values, strict=True)) | more


def training_flows():
    """Ports from 1000 to 5000 are scanned."""
    ports = [*CLASSES, 443, 443, 1000, 3000, 5000]
    flows = [flow(n, port=ports[n % 10], answered=n // 10 % 2, duration=n / 1000) for n in range(600)]
    return [one | {"label": CLASSES.get(one["id.resp_p"], "Scan")} for one in flows]


def zeek_header(fields=FIELDS):
    return "#separator \\x09\n#unset_field\t-\n#path\tconn\n#fields\t" + "\t".join(fields) + "\n"


def zeek_line(one, fields=FIELDS):
    return "\t".join("-" if one.get(name) is None else str(one[name]) for name in fields) + "\n"


def zeek_log(flows):
    fields = list(flows[0])
    return zeek_header(fields) + "".join(zeek_line(one, fields) for one in flows)


def zeek_json_line(one):
    return json.dumps({name: value for name, value in one.items() if value is not None}) + "\n"


def eve_line(one):
    start, end = (
        f"{datetime.fromtimestamp(one['ts'] + after, UTC):%Y-%m-%dT%H:%M:%S.%f}+0000"
        for after in (0, one["duration"])
    )
    counts = {"pkts_toserver": one["orig_pkts"], "pkts_toclient": one["resp_pkts"]}
    counts |= {"bytes_toserver": one["orig_ip_bytes"], "bytes_toclient": one["resp_ip_bytes"]}
    event = {"timestamp": end, "flow_id": int(one["uid"][1:] or 0), "event_type": "flow"}
    event |= {"src_ip": one["id.orig_h"], "src_port": one["id.orig_p"], "dest_ip": one["id.resp_h"]}
    event |= {"dest_port": one["id.resp_p"], "proto": "TCP", "app_proto": "tls"}
    event |= {"flow": counts | {"start": start, "end": end, "state": "closed"}}
    event |= {"tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b", "state": "closed"}}
    return json.dumps(event | {"label": one["label"]} if "label" in one else event) + "\n"


def other_event(padding=0):
    return (
        json.dumps({"timestamp": "2025-03-03T11:06:40.0+0000", "event_type": "stats", "x": "y" * padding})
        + "\n"
    )
