"""Real Zeek logs as tables of text, and a busy network made from one quiet day."""

from functools import cache

import numpy as np
import polars as pl

import nidsmith
from benchmarks.harness import DATA, scratch

NETWORKS = DATA / "networks"
QUIET_DAY = NETWORKS / "quiet" / "ubuntu-day1.conn.log.gz"
START = 1_750_032_000  # a midnight
PROBE_SHARE = 0.1


def read_log(path):
    """With `ts` as a number."""
    lines = pl.read_lines(path).to_series()
    names = lines.filter(lines.str.starts_with("#fields"))[0].split("\t")[1:]
    rows = lines.filter(~lines.str.starts_with("#")).str.split("\t").list.to_struct(fields=names)
    return rows.struct.unnest().with_columns(pl.col("ts").cast(pl.Float64))


def without_labels(table):
    return table.drop("label", "detailedlabel", strict=False)


def header(table):
    return ("#separator \\x09\n#path\tconn\n#fields\t" + "\t".join(table.columns) + "\n").encode()


def lines(table):
    return table.write_csv(separator="\t", include_header=False, quote_style="never").encode()


def write_log(name, table):
    (path := scratch(name)).write_bytes(header(table) + lines(table))
    return path


@cache
def quiet_day():
    return without_labels(read_log(QUIET_DAY))


@cache
def quiet_model():
    return nidsmith.train(write_log("quiet.log", quiet_day()), scratch("quiet.nids")).path


def busy_hour(hour, flows):
    """Many hosts, each living the quiet day from another hour on, and probes from ever new sources."""
    random, day = np.random.default_rng(hour), quiet_day()
    own = int(flows * (1 - PROBE_SHARE))
    copies, rows = np.divmod(np.arange(own), day.height)
    hours, seconds = np.divmod(day["ts"].to_numpy()[rows], 3600)
    hosts = (copies * 24 + (hours - hour) % 24).astype(np.int64)
    desktop = day["id.orig_h"].mode()[0]
    renamed = [
        pl.col(name).replace(desktop, None).fill_null(_addresses(10 << 24 | hosts))
        for name in ("id.orig_h", "id.resp_h")
    ]
    everyday = day[rows].with_columns(*renamed, ts=(seconds + hosts * 7.3) % 3600)
    count = flows - own
    probes = unanswered(count).with_columns(
        _addresses(random.integers(20 << 24, 100 << 24, count)).alias("id.orig_h"),
        _addresses(10 << 24 | random.integers(0, 250, count)).alias("id.resp_h"),
        pl.Series("id.resp_p", random.integers(1, 10_000, count)).cast(pl.String),
        ts=random.uniform(0, 3600, count),
    )
    table = pl.concat([everyday, probes]).sort("ts")
    return table.with_columns(
        (pl.col("ts") + START + 3600 * hour).round(6), local_orig=pl.lit("-"), local_resp=pl.lit("-")
    )


def unanswered(count):
    """Connection attempts, for the caller to give ends and times."""
    fields = dict.fromkeys(("orig_bytes", "resp_bytes", "resp_pkts", "resp_ip_bytes", "duration"), "0")
    fields |= {
        "proto": "tcp",
        "service": "-",
        "conn_state": "S0",
        "history": "S",
        "orig_pkts": "1",
        "orig_ip_bytes": "44",
    }
    one = quiet_day()[0].with_columns(pl.lit(value).alias(name) for name, value in fields.items())
    return one[np.zeros(count, np.int64)]


def _addresses(numbers):
    octets = pl.DataFrame({str(shift): numbers >> shift & 255 for shift in (24, 16, 8, 0)})
    return octets.select(pl.concat_str(pl.all(), separator=".")).to_series()
