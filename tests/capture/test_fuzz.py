import os
import subprocess
import sys
from pathlib import Path


def test_mutated_captures_stay_in_bounds(tmp_path):
    # numba's cache does not tell a checked build from a plain one, so this build gets a folder of its own.
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "capture.fuzz", "1000"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    endings = dict(word.split("=") for word in done.stdout.split())
    assert min(int(total) for total in endings.values()) > 0
