"""`run` and `demo` beside the first release, which is taken from the git history with its own libraries.

That release was made for Python 3.11, and scores trees slowly on 3.14. Set PYTHON to a 3.11 for a fair ratio.
"""

import subprocess

from benchmarks.harness import NIDSMITH, ROOT, Comparison, scratch, tiled_cic, timed_process

FIRST_RELEASE = "437f989"


def first_release():
    folder, archive = scratch("first-release"), scratch("first-release.tar")
    if not folder.exists():
        subprocess.run(["git", "archive", "--output", archive, FIRST_RELEASE], cwd=ROOT, check=True)
        folder.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    subprocess.run(["make", "-C", folder, ".venv/installed"], check=True, capture_output=True)
    return folder / ".venv" / "bin" / "nidsmith"


def timed(program, *arguments):
    return timed_process(program, *arguments, "--out", scratch(f"main-{arguments[0]}"))


def run():
    programs = NIDSMITH, first_release()
    jobs = [("`run`", f"{rows:,} CIC rows", "run", tiled_cic(rows)) for rows in (20_000, 94_290)]
    for program in programs:
        # Compiled code is paid for here, as a user pays for it once.
        timed(program, "demo", "--seed", 1)
        timed(program, "run", tiled_cic(5000))
    for feature, size, *arguments in [*jobs, ("`demo`", "23,000 simulated flows", "demo")]:
        ours, before = (timed(program, *arguments) for program in programs)
        yield Comparison(feature, size, ours, "nidsmith 0.1.0", before)
