"""The guide in docs/service.md, on a small office's made-up traffic, and a model with a context at work."""

import io
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from monitor.logs import flow, zeek_header, zeek_line, zeek_log
from monitor.running import append, catch_up, events
from polars.testing import assert_frame_equal

import nidsmith
from nidsmith.monitor import sensor

GUIDE = Path(__file__).parents[2] / "docs" / "service.md"
DAY = 86400


def office(start, count):
    pick = random.Random(start)
    return [
        flow(
            start + pick.uniform(0, 8 * 3600),
            f"10.0.0.{pick.randrange(10, 16)}",
            f"198.51.{pick.randrange(100, 110)}.{pick.randrange(1, 9)}",
            duration=round(pick.expovariate(0.5), 3),
            orig_bytes=pick.randrange(300, 3000),
            resp_bytes=pick.randrange(1000, 90_000),
        )
        for _ in range(count)
    ]


def in_order(flows):
    return sorted(flows, key=lambda one: one["ts"])


PRINTER = [flow(DAY + 60 * n, "10.0.0.12", "203.0.113.80", 8443, False) for n in range(300)]
SCAN = [
    flow(
        DAY + 9000 + n / 50, "10.0.0.14", "10.0.0.2", 1 + n, False, duration=0, orig_pkts=1, orig_ip_bytes=44
    )
    for n in range(500)
]
TODAY = in_order(office(DAY, 1000) + PRINTER + SCAN)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After the guide's commands have run in it."""
    folder = tmp_path_factory.mktemp("guide")
    (folder / "yesterday.log").write_text(zeek_log(in_order(office(0, 2000))))
    (folder / "conn.log").write_text(zeek_log(TODAY))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "".join(re.findall(r"^```sh\n(.*?)^```", GUIDE.read_text(), re.MULTILINE | re.DOTALL))
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], **options)
    assert done.returncode == 0, done.stderr
    (folder / "printed.txt").write_text(done.stdout)
    return folder


def test_the_service_reports_the_scan_and_not_the_printer(folder):
    printed = (folder / "printed.txt").read_text()
    for rule in re.findall(r"to ignore: .*", GUIDE.read_text()):
        assert rule in printed
    assert int(re.search(r"nidsmith_silenced_alerts_total (\d+)", printed)[1]) > 250
    assert {(event["host"], event["kind"]) for event in events(folder / "incidents.jsonl")} == {
        ("10.0.0.14", "Scan")
    }


def test_the_next_model_has_learnt_the_printer(folder):
    other = [flow(DAY + 20 * n, "10.0.0.11", "192.0.2.66", 1177, False) for n in range(300)]
    log = io.BytesIO(zeek_log(in_order(TODAY + other)).encode())
    incidents = nidsmith.detect(folder / "next.nids", log, group=True).table
    assert incidents["host", "kind"].rows() == [("10.0.0.14", "Scan"), ("10.0.0.11", "Beacon")]


def test_the_context_outlasts_restarts(folder, tmp_path, monkeypatch):
    """Through the journal and through snapshots."""
    monkeypatch.setattr(sensor, "_LEAST_JOURNAL_BYTES", 30_000)
    model, log, out = folder / "sensor" / "model.nids", tmp_path / "conn.log", tmp_path / "rows.csv"
    log.write_text(zeek_header())
    for start in range(0, len(TODAY), 300):
        append(log, "".join(map(zeek_line, TODAY[start : start + 300])))
        catch_up(model, log, out, all_rows=True)
    expected = nidsmith.detect(model, log, all_rows=True).table
    assert_frame_equal(pl.read_csv(out)["row", "class", "score"], expected["row", "class", "score"])
    assert b"198.51.10" not in out.with_name(".rows.csv.bookmark").read_bytes()
