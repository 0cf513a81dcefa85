"""A made-up office with attacks on it, as several meters would log them. It shares no code with episodes."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl

START = 1_750_000_000.0
DESKTOP = "10.0.0.5"


def connections(times, dst, port, sent=0, reply=0, seconds=0.0, state="ok", src=DESKTOP, proto="tcp"):
    """`state` is ok, refused or silent. Any value may be an array."""
    times = START + np.asarray(times, float)
    given = {"src": src, "dst": dst, "port": port, "proto": proto, "state": state}
    given |= {"sent": np.int64(sent), "reply": np.int64(reply), "seconds": np.round(np.float64(seconds), 3)}
    table = pl.DataFrame({name: np.broadcast_to(value, len(times)) for name, value in given.items()})
    return table.with_columns(
        time=times.round(3), sport=np.random.default_rng(len(times)).integers(33_000, 60_000, len(times))
    )


def office(seed, start=0, hours=12):
    """Browsing with its name lookups, time sync, a colleague's logins, and polling once a minute."""
    random, span = np.random.default_rng(seed), hours * 3600
    visits = start + np.repeat(random.uniform(0, span, 10 * hours), 8) + random.exponential(2, 80 * hours)
    count = len(visits)
    sites = [f"198.51.{100 + site // 200}.{1 + site % 200}" for site in random.zipf(1.3, count) % 600]
    sizes = {"sent": random.lognormal(7, 0.7, count), "reply": random.lognormal(9, 1.5, count)}
    return logged(
        connections(visits, sites, 443, seconds=random.lognormal(0.5, 1.5, count), **sizes),
        connections(
            visits[::2] - 0.02, "10.0.0.1", 53, 40, random.integers(60, 300, count // 2), 0.01, proto="udp"
        ),
        connections(start + np.arange(0, span, 256), "192.0.2.123", 123, 48, 48, 0.02, proto="udp"),
        connections(start + np.arange(50, span, 1500), "10.0.0.22", 22, 9000, 70_000, 300, src="10.0.0.6"),
        connections(start + np.arange(7, span, 60), "192.0.2.80", 443, 700, 4200, 0.3),
    )


def attacks(start):
    """Each attack's flows, under the name of its class."""
    random, steps = np.random.default_rng(1), np.arange(200)
    return {
        "Scan": connections(start + steps * 0.01, "10.0.0.9", 1 + steps * 7, state="refused"),
        "Brute Force": connections(start + 900 + steps * 2.0, "10.0.0.22", 22, 1400, 2100, 1.9),
        "Flood": connections(start + 1800 + steps * 0.001, "203.0.113.80", 80, state="silent"),
        "Beacon": connections(
            start + np.cumsum(random.uniform(27, 33, 200)), "203.0.113.66", 443, 900, 350, 0.2
        ),
        "Upload": connections([start + 2700], "203.0.113.99", 443, 2e9, 6000, 400),
    }


def logged(*tables):
    """In the order in which flows close."""
    return pl.concat(tables, how="diagonal_relaxed").sort(
        pl.col("time") + pl.col("seconds"), maintain_order=True
    )


def _measured(table):
    """Each row, with its packets and its IP bytes each way."""
    for row in table.iter_rows(named=True):
        is_tcp, is_ok = row["proto"] == "tcp", row["state"] == "ok"
        out = 1 + (3 * is_tcp + row["sent"] // 1400) * is_ok
        back = (1 + 2 * is_tcp + row["reply"] // 1400) * is_ok + (row["state"] == "refused")
        header = 52 if is_tcp else 28
        sent, reply = (
            row["sent"] + out * header + 8 * (not is_ok),
            row["reply"] + back * (header if is_ok else 40),
        )
        yield row, out, back, sent, reply


def _clock(seconds, form):
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def as_zeek(table):
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes "
    names += "resp_bytes conn_state missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
    names += " label" * ("label" in table)
    yield "#separator \\x09\n#path\tconn\n#fields\t" + names.replace(" ", "\t")
    for row, out, back, sent, reply in _measured(table):
        state, history = {"ok": ("SF", "ShADadFf"), "refused": ("REJ", "Sr"), "silent": ("S0", "S")}[
            row["state"]
        ]
        cells = [row["time"], "Cx", row["src"], row["sport"], row["dst"], row["port"], row["proto"], "-"]
        cells += [row["seconds"], row["sent"], row["reply"], state, 0, history, out, sent, back, reply]
        yield "\t".join(map(str, cells + ([row["label"]] if "label" in row else [])))


def as_suricata(table):
    for row, out, back, sent, reply in _measured(table):
        start, end = (_clock(row["time"] + more, "%Y-%m-%dT%H:%M:%S.%f+0000") for more in (0, row["seconds"]))
        flow = {"pkts_toserver": out, "pkts_toclient": back, "start": start, "end": end, "state": "closed"}
        flow |= {"bytes_toserver": sent + 14 * out, "bytes_toclient": reply + 14 * back}
        event = {"timestamp": end, "flow_id": 1, "event_type": "flow", "src_ip": row["src"], "flow": flow}
        event |= {"src_port": row["sport"], "dest_ip": row["dst"], "dest_port": row["port"]}
        ours, theirs = {"ok": ("1b", "1b"), "refused": ("02", "14"), "silent": ("02", "00")}[row["state"]]
        tcp = {"tcp": {"tcp_flags_ts": ours, "tcp_flags_tc": theirs}} if row["proto"] == "tcp" else {}
        yield json.dumps(event | tcp | {"proto": row["proto"].upper()})


def as_argus(table):
    yield (
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,"
        + "TotPkts,TotBytes,SrcBytes,SrcPkts"
    )
    for row, out, back, sent, reply in _measured(table):
        state = {"ok": "FSPA_FSPA", "refused": "S_RA", "silent": "S_"}[row["state"]]
        cells = [_clock(row["time"], "%Y/%m/%d %H:%M:%S.%f"), row["seconds"], row["proto"], row["src"]]
        cells += [
            row["sport"],
            "->",
            row["dst"],
            row["port"],
            state if row["proto"] == "tcp" else "CON",
            0,
            0,
        ]
        yield ",".join(map(str, [*cells, out + back, sent + reply + 14 * (out + back), sent + 14 * out, out]))


def as_nfdump(table):
    """One record for each direction."""
    yield "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt"
    for row, out, back, sent, reply in _measured(table):
        times = [_clock(row["time"] + more, "%Y-%m-%d %H:%M:%S.%f")[:-3] for more in (0, row["seconds"])]
        flags = ["...AP.SF"] * 2 if row["state"] == "ok" else ["......S.", "...A.R.."]
        flags = flags if row["proto"] == "tcp" else ["........"] * 2
        there = [row["src"], row["dst"], row["sport"], row["port"]], flags[0], out, sent
        home = [row["dst"], row["src"], row["port"], row["sport"]], flags[1], back, reply
        for ends, flag, packets, size in [there, home] if back else [there]:
            cells = [*times, row["seconds"], *ends, row["proto"].upper(), flag, 0, 0, packets, size, 0, 0]
            yield ",".join(map(str, cells))


METERS = {"zeek": as_zeek, "suricata": as_suricata, "argus": as_argus, "nfdump": as_nfdump}


def write_log(path, table, meter="zeek"):
    path.write_text("\n".join(METERS[meter](table)) + "\n")
    return path
