"""A follower on a thread or in a process, and waiting for what it does. Nothing here is timed."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import nidsmith

PATIENCE_SECONDS = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def following(model, log, out, **options):
    """Yields the future of `detect`'s result."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(nidsmith.detect, model, log, out, follow=True, stop=stop, **options)
        try:
            yield done
        finally:
            stop.set()
            done.result()


def catch_up(model, log, out, **options):
    """Follows what is there, and stops."""
    (stop := threading.Event()).set()
    return nidsmith.detect(model, log, out, follow=True, stop=stop, **options)


def started(*arguments):
    command = [Path(sys.executable).with_name("nidsmith"), "detect", *arguments, "--follow"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def events(*paths):
    """The whole lines so far."""
    texts = (path.read_text() for path in paths if path.exists())
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]
