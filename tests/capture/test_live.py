"""Live input through pipes and files that the tests write. They wait for events, and time nothing."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from capture.frames import ACK, EPOCH, RST, SYN, Packet, framed, pcap

import nidsmith

PATIENCE_SECONDS = 120
REFUSED = [Packet(flags=SYN), Packet().reply(time=EPOCH + 50, flags=RST | ACK)]
STILL_OPEN = [Packet(EPOCH + 60, src_port=5, flags=SYN)]


@contextmanager
def running(model, data, **options):
    """Run `detect --all` on a thread. Yields a function that waits for so many more rows."""
    rows, stop = queue.Queue(), threading.Event()

    def hear(frame):
        for row in frame.to_dicts():
            rows.put(row)

    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(nidsmith.detect, model, data, all_rows=True, on_rows=hear, stop=stop, **options)
        try:
            yield lambda count: [rows.get(timeout=PATIENCE_SECONDS) for _ in range(count)]
        finally:
            stop.set()
            done.result()
    assert rows.empty()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def log(conn_log):
    """The header and the lines of a Zeek log."""
    lines = conn_log.read_text().splitlines(keepends=True)
    return "".join(lines[:6]), lines[6:]


def uids(rows):
    return [int(row["uid"][1:-1]) for row in rows]


def test_a_flow_closes_by_the_clock_while_the_pipe_is_quiet(model):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb", 0) as source,
        os.fdopen(writing, "wb", 0) as pipe,
        running(model, source) as wait,
    ):
        pipe.write(pcap(framed(REFUSED)))
        assert wait(1)[0]["src_port"] == 40000


def test_log_lines_are_scored_as_they_come_through_a_pipe(zeek_model, log):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb", 0) as source,
        os.fdopen(writing, "wb", 0) as pipe,
        running(zeek_model, source) as wait,
    ):
        for number, text in enumerate([log[0] + log[1][0], log[1][1]], 1):
            pipe.write(text.encode())
            assert uids(wait(1)) == [number]


def test_following_loses_and_repeats_nothing_across_rotation(zeek_model, log, tmp_path):
    (head, lines), path = log, tmp_path / "conn.log"
    path.write_text(head + lines[0] + lines[1][:20])
    with running(zeek_model, path, follow=True) as wait:
        assert uids(wait(1)) == [1]
        append(path, lines[1][20:] + "a line\tthat is broken\n")
        assert uids(wait(1)) == [2]
        # The writer goes on with the renamed file until it is told to open the new one.
        old = path.rename(tmp_path / "conn.1.log")
        path.touch()
        append(old, lines[2])
        assert uids(wait(1)) == [3]
        append(old, lines[3] + "#close\t2025-03-03-09-00-00\n")
        append(path, head + lines[4])
        assert uids(wait(2)) == [4, 5]
        path.write_text(head + "".join(lines[5:9]))
        assert uids(wait(4)) == [6, 7, 8, 9]


def test_a_followed_capture_is_not_scored_again_after_a_restart(model, tmp_path):
    path, out = tmp_path / "live.pcap", tmp_path / "rows.csv"
    later = [packet._replace(time=packet.time + 10**7) for packet in REFUSED]
    for packets in (REFUSED, REFUSED + later):
        path.write_bytes(pcap(framed(packets)))
        with running(model, path, follow=True, out=out) as wait:
            wait(1)
    assert pl.read_csv(out)["row"].to_list() == [0, 1]


@pytest.mark.parametrize("ending", ["\n", ""])
def test_the_last_line_is_scored_and_no_empty_one_is_made_up(zeek_model, log, ending):
    reading, writing = os.pipe()
    os.write(writing, (log[0] + log[1][0] + log[1][1].rstrip("\n") + ending).encode())
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        result = nidsmith.detect(zeek_model, pipe)
    assert (result.rows, result.notes) == (2, ())


def test_several_logs_are_followed_together(zeek_model, log, tmp_path):
    paths = [tmp_path / "a.log", tmp_path / "b.log"]
    for path in paths:
        path.write_text(log[0])
    with running(zeek_model, paths, follow=True) as wait:
        for place in (1, 0):
            append(paths[place], log[1][place])
            assert uids(wait(1)) == [place + 1]


def test_a_suricata_log_is_followed_past_other_events(real_data, tmp_path):
    source, path = real_data / "dialects" / "suricata_eve.json.gz", tmp_path / "eve.json"
    model = nidsmith.train(source, benign="Benign", context=False).model
    events = pl.read_lines(source).to_series().to_list()
    flows = [line for line in events if json.loads(line)["event_type"] == "flow"]
    path.write_text(next(line for line in events if line not in flows) + "\n")
    with running(model, path, follow=True) as wait:
        append(path, "\n".join(events) + "\n")
        assert [row["flow_id"] for row in wait(len(flows))] == [str(json.loads(x)["flow_id"]) for x in flows]


def test_what_cannot_be_followed_is_refused(nidsmith_command, model, tmp_path):
    status, _, message = nidsmith_command("detect", model, tmp_path, "--follow")
    assert (status, "Cannot follow" in message) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_scores_the_open_flows_and_exits_cleanly(model, tmp_path, number):
    out = tmp_path / "rows.csv"
    command = [
        Path(sys.executable).with_name("nidsmith"),
        "detect",
        model,
        "-",
        "--all",
        "--out",
        out,
        "--json",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(pcap(framed(REFUSED + STILL_OPEN)))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (out.exists() and out.read_text().count("\n") == 2) and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait(PATIENCE_SECONDS) == 0
        assert json.loads(process.stdout.read())["rows"] == 2
    assert pl.read_csv(out)["src_port"].to_list() == [40000, 5]
