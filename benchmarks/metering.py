"""Captures to flows and alerts, beside nfstream; and memory on ten times the packets and on a flood."""

from functools import partial

import nidsmith
from benchmarks.captures import flood_capture, sample_model, tiled_capture
from benchmarks.harness import Comparison, command, peer_script, scratch, timed_call
from nidsmith.capture.simulator.pcap_writer import HEADERS_ONLY
from nidsmith.executors import core_count

PACKETS = 5_000_000


def metered(capture):
    out = scratch("flows.csv")
    out.unlink(missing_ok=True)
    timing = command("flows", capture, "--out", out, "--json")
    out.unlink()
    result = timing.json()
    return timing, f"{result['packets']:,} packets, {result['flows']:,} flows"


def nfstream(capture):
    """With one metering process and with one for each core, whichever is faster."""
    runs = [peer_script("nfstream_flows", capture, scratch("nfstream.csv"), n) for n in {1, core_count()}]
    return min(runs, key=lambda timing: timing.seconds)


def run():
    model, small = sample_model(), tiled_capture(20_000)
    command("detect", model, small, "--out", scratch("alerts.csv"))  # fills the cache of compiled code
    for capture in (small, tiled_capture(PACKETS)):
        # The better of two runs, since only the first may have to fetch the capture from the disk.
        ours, size = min(metered(capture), metered(capture), key=lambda run: run[0].seconds)
        api = timed_call(partial(nidsmith.flows, capture, scratch("flows.csv")), repeats=2)
        yield Comparison("`flows`", size, ours, "nfstream", nfstream(capture), "whole packets, to CSV", api)
    alerts = command("detect", model, capture, "--out", scratch("alerts.csv"))
    yield Comparison("`detect` on a capture", size, alerts)
    for make, note in (
        (lambda: tiled_capture(10 * PACKETS, HEADERS_ONLY), "headers only"),
        (lambda: flood_capture(PACKETS), "one packet each"),
    ):
        ours, size = metered(capture := make())
        capture.unlink()
        yield Comparison("`flows`", size, ours, note=note)
