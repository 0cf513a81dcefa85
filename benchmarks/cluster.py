"""`detect` with a context on a local Dask cluster, whose workers read the hourly files."""

import polars as pl
from distributed import LocalCluster

from benchmarks.harness import Comparison, command, scratch
from benchmarks.zeek_logs import busy_hour, quiet_model, write_log

HOURS, FLOWS = 12, 100_000


def run():
    files = [write_log(f"hour-{hour:02}.log", busy_hour(hour, FLOWS)) for hour in range(HOURS)]
    arguments = ["detect", quiet_model(), *files, "--out"]
    command(*arguments[:3], "--out", scratch("local.parquet"))
    local = command(*arguments, scratch("local.parquet"))
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=workers, **options) as cluster:
            spread = [scratch("spread.parquet"), "--scheduler", cluster.scheduler_address]
            command(*arguments[: 2 + workers], "--out", *spread)  # the workers import the library
            timing = command(*arguments, *spread)
        assert pl.read_parquet(scratch("spread.parquet")).equals(pl.read_parquet(scratch("local.parquet")))
        size = f"{HOURS * FLOWS:,} flows"
        yield Comparison(f"detect, {workers} workers", size, timing, "no cluster", local, "the same alerts")
