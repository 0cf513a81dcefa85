"""From a connection's last packet to its alert, with packets written to a pipe at their own pace."""

import io
import json
import subprocess
import threading
import time

import numpy as np
import polars as pl

import nidsmith
from benchmarks.captures import WHOLE_PACKETS, sample_model
from benchmarks.harness import NIDSMITH, Comparison, Timing
from nidsmith.capture.simulator.pcap_writer import write_header, write_packets
from nidsmith.capture.simulator.simulate import simulate

RATES = (10_000, 100_000)
SECONDS = 10
START_UP_SECONDS = 5


def paced_traffic(rate):
    """The simulated traffic, its clock scaled slightly to give exactly the rate."""
    packets = simulate(seed=2, size=rate * SECONDS // 17, seconds=SECONDS)[: rate * SECONDS]
    elapsed = packets["time"] - packets["time"][0]
    packets["time"] = packets["time"][0] + elapsed * (SECONDS * 1e6 / elapsed[-1])
    return packets


def as_bytes(write, *arguments):
    file = io.BytesIO()
    write(file, *arguments, WHOLE_PACKETS)
    return file.getvalue()


def replay(model, header, slices):
    """Write a slice each millisecond. Returns each alert's flow id and when it came, in seconds."""
    arguments = [NIDSMITH, "detect", model, "-", "--out", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, **pipes) as process:
        lines = []
        listener = threading.Thread(
            target=lambda: lines.extend((x, time.monotonic()) for x in process.stdout)
        )
        listener.start()
        process.stdin.write(header)
        process.stdin.flush()
        time.sleep(START_UP_SECONDS)
        start = time.monotonic()
        for millisecond, content in enumerate(slices, 1):
            time.sleep(max(0, start + millisecond / 1000 - time.monotonic()))
            process.stdin.write(content)
            process.stdin.flush()
        process.stdin.close()
        listener.join()
    return pl.DataFrame(
        [(json.loads(line)["flow_name"], when - start) for line, when in lines],
        ["Flow ID", "heard"],
        orient="row",
    )


def measured(model, rate):
    packets = paced_traffic(rate)
    first = packets["time"][0]
    cuts = np.searchsorted(packets["time"], first + np.arange(1, SECONDS * 1000) * 1000)
    header, slices = (
        as_bytes(write_header),
        [as_bytes(write_packets, part) for part in np.split(packets, cuts)],
    )
    alerts = replay(model, header, slices)
    flows = nidsmith.flows(io.BytesIO(b"".join([header, *slices]))).table
    # Counted from when the packet was due, so that time spent blocked on a full pipe counts too.
    ended = (pl.col("Timestamp").dt.epoch("us") + pl.col("Flow Duration") - first) / 1e6
    closed = flows.with_columns(ended=ended).filter(
        (pl.col("RST Flag Count") > 0) | (pl.col("FIN Flag Count") > 1), pl.col("ended") < SECONDS - 0.1
    )
    joined = alerts.join(closed.unique("Flow ID", keep="none"), on="Flow ID")
    delays = (joined["heard"] - joined["ended"]).to_numpy()
    note = f"99th percentile of {len(delays):,} alerts; median {np.median(delays) * 1000:.0f} ms"
    return Comparison(
        "Last packet to alert", f"{rate:,} packets/s", Timing(np.quantile(delays, 0.99)), note=note
    )


def run():
    model = sample_model()
    return [measured(model, rate) for rate in RATES]
