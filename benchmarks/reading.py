"""Loading a CIC-IDS2017 CSV file, beside polars alone and beside pandas with the usual cleaning."""

import sys

from benchmarks.commands import polars_pipeline
from benchmarks.harness import Comparison, command, peer_script, tiled_cic, timed_process

LOAD = "import sys; from nidsmith.io.load import read_flows; print(len(read_flows(sys.argv[1])))"


def run():
    for rows in (100_000, 2_800_000):
        path, size = tiled_cic(rows), f"{rows:,} rows"
        ours = timed_process(sys.executable, "-c", LOAD, path)
        assert int(ours.output) == rows
        yield Comparison("load CSV", size, ours, "polars, no checks", polars_pipeline("load", path))
        yield Comparison("load CSV", size, ours, "pandas, usual cleaning", peer_script("pandas_load", path))
        peer = peer_script("pandas_load", path, "--inspect")
        yield Comparison("`inspect`", size, command("inspect", path), "pandas, counts and duplicates", peer)
