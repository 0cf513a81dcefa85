"""`run` and `demo` beside the first release (from the git history), in the same environment."""

import subprocess
import sys

from benchmarks.harness import ROOT, Comparison, scratch, tiled_cic, timed_process

FIRST_RELEASE = "437f989"


def first_release():
    folder = scratch("first-release")
    if not folder.exists():
        archive = scratch("first-release.tar")
        subprocess.run(["git", "archive", "--output", archive, FIRST_RELEASE, "src"], cwd=ROOT, check=True)
        folder.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "src"


def timed(source, *arguments):
    program = (
        f"import sys; sys.path.insert(0, {str(source)!r}); from nidsmith.cli.main import program; program()"
    )
    return timed_process(sys.executable, "-c", program, *arguments, "--out", scratch(f"main-{arguments[0]}"))


def run():
    sources = ROOT / "src", first_release()
    jobs = [("`run`", f"{rows:,} CIC rows", "run", tiled_cic(rows)) for rows in (20_000, 94_290)]
    for source in sources:
        # Compiled code is paid for here, as a user pays for it once.
        timed(source, "demo", "--seed", 1)
        timed(source, "run", tiled_cic(5000))
    for feature, size, *arguments in [*jobs, ("`demo`", "23,000 simulated flows", "demo")]:
        ours, before = (timed(source, *arguments) for source in sources)
        yield Comparison(feature, size, ours, "nidsmith 0.1.0", before)
