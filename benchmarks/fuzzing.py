"""100,000 mutated captures through the meter, with numba's bounds checks on."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import DATA, ROOT, Comparison, Timing

MUTATIONS = 100_000


def run():
    real = [path for path in sorted(DATA.glob("captures/*")) if path.suffix != ".csv"]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": cache}
        command, start = [sys.executable, "-m", "capture.fuzz", str(MUTATIONS), *real], time.perf_counter()
        endings = subprocess.check_output(command, cwd=ROOT / "tests", env=environment, text=True)
    yield Comparison("Mutated captures", f"{MUTATIONS:,}", Timing(time.perf_counter() - start), note=endings)
