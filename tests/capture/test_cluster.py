"""Metering and scoring on a real Dask cluster, all of it on 127.0.0.1."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from capture.test_flow_ends import steady_traffic, write_pieces
from polars.testing import assert_frame_equal

import nidsmith
from nidsmith.commands.demo import write_capture

distributed = pytest.importorskip("distributed")
PATIENCE_SECONDS = 120
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the processes of its two workers by name."""
    contact, processes = tmp_path / "scheduler.json", {}

    def start(name, *arguments):
        command = [Path(sys.executable).with_name("dask"), *arguments, *LOOPBACK, "--scheduler-file", contact]
        processes[name] = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name in ("a", "b"):
            start(
                name, "worker", "--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (contact.exists() and contact.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield json.loads(contact.read_text())["address"], processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_output_even_when_a_worker_dies(cluster, model, tmp_path, monkeypatch):
    address, processes = cluster
    monkeypatch.chdir(tmp_path.parent)
    folder = Path(tmp_path.name, "captures")
    for seed in range(40):
        write_capture(folder / f"{seed:02}.pcap", seed, size=100)
    write_pieces(folder, ["rotated1", "rotated2", "rotated10"], steady_traffic())
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, PATIENCE_SECONDS)
        assert_frame_equal(nidsmith.flows(folder, scheduler=address).table, nidsmith.flows(folder).table)
        parts = []

        def kill_a_busy_worker():
            deadline = time.monotonic() + PATIENCE_SECONDS
            while time.monotonic() < deadline:
                if busy := [worker for worker, jobs in client.processing().items() if len(jobs) > 1]:
                    processes[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
                    return True
            return False

        with ThreadPoolExecutor(1) as thread:
            killed = thread.submit(kill_a_busy_worker)
            remote = nidsmith.detect(model, folder, scheduler=address, on_rows=parts.append)
    local = nidsmith.detect(model, folder)
    assert killed.result()
    assert_frame_equal(pl.concat(parts), local.table, check_exact=True)
    assert (remote.rows, remote.by_host) == (local.rows, local.by_host)
    with pytest.raises(nidsmith.InputError, match="Cannot read"):
        nidsmith.flows("absent.pcap", scheduler=address)
