"""Fit the ctgan package on a CSV file, write its rows, and print the seconds that each part took."""

import json
import sys
import time

import pandas as pd
from ctgan import CTGAN

if __name__ == "__main__":
    source, out, seed, *counts = sys.argv[1:]
    rows = pd.read_csv(source)
    model = CTGAN()
    model.set_random_state(int(seed))
    start = time.perf_counter()
    model.fit(rows, [name for name in rows if rows[name].nunique() <= 2])
    seconds = {"fit": time.perf_counter() - start}
    for count in counts:
        start = time.perf_counter()
        sampled = model.sample(int(count))
        seconds[count] = time.perf_counter() - start
    sampled.to_csv(out, index=False)
    print(json.dumps(seconds))
