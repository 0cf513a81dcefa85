"""Run a command, then write its wall seconds and peak megabytes to a file."""

import resource
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[2:])
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    Path(sys.argv[1]).write_text(f"{seconds} {peak / (1e6 if sys.platform == 'darwin' else 1e3)}")
    sys.exit(status)
