"""How many incidents real traffic gives, with models trained without labels. Each is printed, to be read."""

import sys

import polars as pl

import nidsmith
from benchmarks.zeek_logs import NETWORKS, read_log, without_labels, write_log
from nidsmith.report.alerts import incident_lines

ARCHIVE = NETWORKS / "server-archive"


def show(title, model, data):
    result = nidsmith.detect(model, data, group=True)
    days = {day: sum(counts.values()) for day, counts in result.overview.by_day.items()}
    print(
        f"\n{title}: {result.alerts:,} alerts in {result.rows:,} flows, {result.incidents} incidents {days}"
    )
    print(incident_lines(result.table, with_status=False), file=sys.stderr)


def run():
    day = without_labels(read_log(NETWORKS / "mixed" / "workstation-011.conn.log.gz"))
    first, second = day[: day.height // 2], day[day.height // 2 :]
    model = nidsmith.train(write_log("first-half.log", first)).model
    show("Second half of workstation-011", model, write_log("second-half.log", second))

    njrat = without_labels(read_log(NETWORKS / "attacks" / "njrat.conn.log.gz").filter(label="Malicious"))
    host = day.filter(local_orig="T")["id.orig_h"].mode()[0]
    moved = njrat.with_columns(
        pl.col("ts") - pl.min("ts") + second["ts"].quantile(0.1), pl.lit(host).alias("id.orig_h")
    )
    # In the order of the log, where a flow comes when it has ended.
    mixed = pl.concat(part.with_columns(order=pl.col("ts").cum_max()) for part in (second, moved))
    show(
        "With njRAT",
        model,
        write_log("with-njrat.log", mixed.sort("order", maintain_order=True).drop("order")),
    )

    show("server-archive, workstation's model", model, ARCHIVE)
    show("server-archive, trained on its first day", nidsmith.train(min(ARCHIVE.iterdir())).model, ARCHIVE)
    return []
