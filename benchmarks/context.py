"""What training without labels takes, and what the context costs `detect` in time and memory."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Comparison, command, scratch, timed_process
from benchmarks.zeek_logs import START, busy_hour, header, lines, unanswered, write_log
from nidsmith.features.derived import TRAFFIC

TRAINING_FLOWS, DETECTED_FLOWS, SOURCES = 100_000, 2_000_000, 5_000_000
BATCH = 250_000


def written(name, batches):
    if not (path := scratch(name)).exists():
        with (draft := path.with_suffix(".part")).open("wb") as file:
            for index, table in enumerate(batches):
                file.write(header(table) * (index == 0) + lines(table))
        draft.rename(path)
    return path


def probes_from_new_sources(first):
    numbers = pl.int_range(first, first + BATCH, eager=True) + (20 << 24)
    octets = [numbers // (1 << shift) % 256 for shift in (24, 16, 8, 0)]
    return unanswered(BATCH).with_columns(
        pl.concat_str(map(pl.lit, octets), separator=".").alias("id.orig_h"),
        (numbers % 10_000 + 1).alias("id.resp_p"),
        ts=START + np.arange(first, first + BATCH) / 100,
    )


def run():
    training, out = write_log("busy.log", busy_hour(0, TRAINING_FLOWS)), scratch("busy")
    model, plain, alerts = out / "model.nids", scratch("busy-plain.nids"), scratch("alerts.parquet")
    command("run", training, "--out", out)  # So that compiling is not timed.
    # The peer runs in our own environment, which has both of its libraries.
    peer = Path(__file__).with_name("peers") / "one_lightgbm.py"
    yield Comparison(
        "run without labels",
        f"{TRAINING_FLOWS:,} flows",
        command("run", training, "--out", out),
        "polars and one LightGBM",
        timed_process(sys.executable, peer, training, len(TRAFFIC.names)),
    )

    command("train", training, "--no-context", "--out", plain)
    log = written(
        "busy-hours.log", (busy_hour(hour, BATCH) for hour in range(1, 1 + DETECTED_FLOWS // BATCH))
    )
    command("detect", model, training, "--out", alerts)
    yield Comparison(
        "detect with context",
        f"{DETECTED_FLOWS:,} flows",
        command("detect", model, log, "--out", alerts),
        "a model without context",
        command("detect", plain, log, "--out", alerts),
    )
    log = written("sources.log", map(probes_from_new_sources, range(0, SOURCES, BATCH)))
    yield Comparison(
        "detect with context", f"{SOURCES:,} sources", command("detect", model, log, "--out", alerts)
    )
