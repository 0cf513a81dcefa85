"""The tests' random rotations and truncations, for longer, and with SIGKILL for all three kinds of log."""

import sys
import tempfile
import time
from pathlib import Path

import nidsmith
from benchmarks.harness import ROOT, Comparison, Timing

STEPS = 150


def run():
    sys.path.append(str(ROOT / "tests"))
    from monitor.chaos import Chaos, FollowerProcess
    from monitor.logs import eve_line, training_flows, zeek_log

    for seed, kind in enumerate(("tsv", "json", "eve"), 100):
        with tempfile.TemporaryDirectory() as name:
            rows, model = Path(name, "rows"), Path(name, "model.nids")
            rows.write_text(
                "".join(map(eve_line, training_flows())) if kind == "eve" else zeek_log(training_flows())
            )
            nidsmith.train(rows, model, detector="tree", context=False, augment="none", false_alarms=0.01)
            chaos, start = Chaos(Path(name), kind, seed), time.perf_counter()
            chaos.run(follower := FollowerProcess(model, chaos), STEPS, kill_share=0.15)
            lost, repeated = chaos.faults()
        note = f"{follower.kills} kills; {len(lost)} lost, {len(repeated)} repeated"
        yield Comparison(
            f"Following {kind}",
            f"{len(chaos.written):,} lines",
            Timing(time.perf_counter() - start),
            note=note,
        )
