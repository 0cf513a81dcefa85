"""A simulated day through `detect --follow`, with hourly rotation: memory, and then the delay of alerts.

NIDSMITH_DAY_FLOWS sets the size. Reads /proc, so it needs Linux.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import NIDSMITH, Comparison, Timing, scratch
from benchmarks.zeek_logs import busy_hour, header, lines, quiet_model, unanswered

FLOWS = int(os.environ.get("NIDSMITH_DAY_FLOWS", 20_000_000))
PACED_SECONDS = 20
SCAN_RATE = 50


def memory_mb(process, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def wait_for(flows, metrics, process):
    while not (metrics.exists() and f"nidsmith_flows_total {flows}\n" in metrics.read_text()):
        assert process.poll() is None, "the follower has stopped"
        time.sleep(0.1)


def delays(log, out):
    """The next hour's first flows at their own pace, with a scan among them. Seconds from line to alert."""
    usual, count = busy_hour(24, FLOWS // 24), PACED_SECONDS * SCAN_RATE
    start = usual["ts"][0]
    scan = unanswered(count).with_columns(
        pl.lit("10.9.9.9").alias("id.orig_h"),
        pl.Series("id.resp_p", np.arange(1, count + 1)).cast(pl.String),
        ts=start + np.arange(count) / SCAN_RATE,
    )
    table = pl.concat([usual.filter(pl.col("ts") < start + PACED_SECONDS), scan]).sort("ts")
    texts = lines(table.with_columns(uid=pl.format("P{}", pl.int_range(pl.len())))).splitlines(keepends=True)
    due, found, written, held = (table["ts"] - start).to_numpy(), [], 0, b""
    with log.open("ab", buffering=0) as file, out.open("rb") as alerts:
        alerts.seek(0, os.SEEK_END)
        began = time.monotonic()
        while (now := time.monotonic() - began) < PACED_SECONDS + 1:
            ready = np.searchsorted(due, now)
            file.write(b"".join(texts[written:ready]))
            *whole, held = (held + alerts.read()).split(b"\n")
            found += [now - due[int(json.loads(line)["uid"][1:])] for line in whole]
            written = ready
            time.sleep(0.001)
    return np.array(found), len(texts) / PACED_SECONDS


def run():
    shutil.rmtree(folder := scratch("endurance"), ignore_errors=True)
    folder.mkdir()
    log, out, metrics = folder / "conn.log", folder / "alerts.jsonl", folder / "nidsmith.prom"
    arguments = [NIDSMITH, "detect", quiet_model(), log, "--follow", "--out", out, "--metrics", metrics]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            began, resident = time.monotonic(), []
            for hour in range(24):
                table = busy_hour(hour, FLOWS // 24)
                text = header(table) + lines(table)
                if hour:
                    wait_for(hour * (FLOWS // 24), metrics, process)
                    resident.append(memory_mb(process, "VmRSS"))
                    log.replace(folder / "conn.log.1")
                    out.replace(folder / "alerts.jsonl.1")
                log.write_bytes(text)
            wait_for(24 * (FLOWS // 24), metrics, process)
            resident.append(memory_mb(process, "VmRSS"))
            day = Timing(time.monotonic() - began, memory_mb(process, "VmHWM"))
            found, rate = delays(log, out)
        finally:
            process.terminate()
    by_hours = ", ".join(f"{np.median(part):.0f}" for part in np.split(np.array(resident), 6))
    size = (folder / ".alerts.jsonl.bookmark").stat().st_size / 2**20
    note = f"resident MB in each 4 hours: {by_hours}; bookmark {size:.0f} MB"
    yield Comparison("A day of --follow", f"{FLOWS:,} flows", day, note=note)
    note = f"99th percentile of {len(found):,} alerts; median {np.median(found) * 1000:.0f} ms"
    yield Comparison(
        "Then, log line to alert", f"{rate:,.0f} flows/s", Timing(np.quantile(found, 0.99)), note=note
    )
    shutil.rmtree(folder)
