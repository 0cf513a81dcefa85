"""The main commands at the size of the whole CIC-IDS2017, and at ten times that. Needs 12 GB of disk."""

from benchmarks.commands import jobs, peer_of, timed_job, trained_model
from benchmarks.harness import Comparison, tiled_cic

FULL = 2_830_743


def run():
    model = trained_model()
    for name, rows, with_peer in (
        ("detect", FULL, True),
        ("detect", 10 * FULL, False),
        ("train", FULL, True),
        ("run", FULL, False),
    ):
        ours = timed_job(name, *jobs(model, tiled_cic(rows))[name])
        peer = peer_of(name, tiled_cic(rows)) if with_peer else ()
        yield Comparison(f"`{name}`", f"{rows:,} rows", ours, *peer)
