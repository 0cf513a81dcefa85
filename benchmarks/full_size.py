"""The main commands at the size of the whole CIC-IDS2017."""

from benchmarks.commands import jobs, peer_of, timed_job, trained_model
from benchmarks.harness import Comparison, tiled_cic

FULL = 2_830_743


def run():
    data, size = tiled_cic(FULL), f"{FULL:,} rows"
    options = jobs(trained_model(), data)
    # The better of two runs for each side, since only the first may have to fetch the file from the disk.
    ours = min((timed_job("detect", *options["detect"]) for _ in range(2)), key=lambda timing: timing.seconds)
    peer = min((peer_of("detect", data) for _ in range(2)), key=lambda named: named[1].seconds)
    yield Comparison("`detect`", size, ours, *peer)
    for name in ("train", "run"):
        yield Comparison(f"`{name}`", size, timed_job(name, *options[name]))
