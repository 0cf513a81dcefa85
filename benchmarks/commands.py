"""Each command on flow files, and the same job as a Python call, at a small and at the usual size."""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import nidsmith
from benchmarks.harness import Comparison, command, peer_script, scratch, tiled_cic, timed_call, timed_process

USUAL = 94_290
SIZES = (USUAL // 10, USUAL)
LONG_SECONDS = 30
PEER = "pandas + scikit-learn"
WITH_PEER = ("inspect", "train", "evaluate", "calibrate")


def forest_pipeline(job, path):
    timing = peer_script("forest_pipeline", job, path, tiled_cic(USUAL))
    return replace(timing, seconds=timing.seconds - timing.json())


def polars_pipeline(*arguments):
    """With nidsmith's own polars and LightGBM."""
    return timed_process(sys.executable, Path(__file__).parent / "peers" / "polars_pipeline.py", *arguments)


@cache
def lightgbm_model():
    polars_pipeline("fit", tiled_cic(USUAL), scratch("lightgbm.txt"))
    return scratch("lightgbm.txt")


def peer_of(job, path):
    """The name and the timing of the peer, if the job has one."""
    if job == "detect":
        return "polars + LightGBM", polars_pipeline(job, path, lightgbm_model(), scratch("peer-alerts.csv"))
    return (PEER, forest_pipeline(job, path)) if job in WITH_PEER else ()


def trained_model():
    """Fitted on part of the subset, so that the timed files also hold rows that are new to it."""
    command("train", tiled_cic(USUAL), "--split", "random", "--out", scratch("model.nids"))
    return scratch("model.nids")


def jobs(model, data):
    """Each command's arguments and options."""
    saved, table = {"out": scratch("out.nids")}, {"out": scratch("out.csv")}
    own_model = scratch(f"{data.stem}.nids")
    return {
        "inspect": ([data], {}),
        "train": ([data], {"out": own_model}),
        "evaluate": ([model, data], {}),
        "detect": ([model, data], table),
        "calibrate": ([model, data], saved),
        "synth": ([data], {"class_name": "Botnet", "rows": 10_000, **table}),
        "audit": ([model, data], {}),
        "harden": ([own_model, data], saved),
        "run": ([data], {"out": scratch("run")}),
    }


def timed_job(name, arguments, options):
    flags = [part for key, value in options.items() for part in (f"--{key.removesuffix('_name')}", value)]
    return command(name, *arguments, *flags)


def run():
    model = trained_model()
    yield Comparison("`--help`", "", min((command("--help") for _ in range(3)), key=lambda t: t.seconds))
    # Compiled code and imports are paid for here, as a user pays for them once.
    for name, (arguments, options) in jobs(model, tiled_cic(2000)).items():
        getattr(nidsmith, name)(*arguments, **options)
    data = tiled_cic(100)
    ours = timed_job("detect", *jobs(model, data)["detect"])
    yield Comparison("`detect`", "100 rows", ours, *peer_of("detect", data))
    # The main job has a benchmark of its own.
    for name in list(jobs(model, data))[:-1]:
        for rows in SIZES:
            arguments, options = jobs(model, tiled_cic(rows))[name]
            ours = timed_job(name, arguments, options)
            call = partial(getattr(nidsmith, name), *arguments, **options)
            # The two differ only by start-up, which a long job hides.
            api = timed_call(call, repeats=1) if ours.seconds < LONG_SECONDS else None
            peer = peer_of(name, tiled_cic(rows))
            yield Comparison(f"`{name}`", f"{rows:,} rows", ours, *peer, api=api)
