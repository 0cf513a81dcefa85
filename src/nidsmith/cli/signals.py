"""Ending live input in good order, and loading the model again."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def stop_on_signal(inputs: Sequence[str], follow: bool = False) -> Iterator[threading.Event | None]:
    """For live input, an event that the first Ctrl-C or SIGTERM sets. A second Ctrl-C aborts."""
    from nidsmith.io.streams import is_pipe

    if not (follow or any(map(is_pipe, inputs))) or threading.current_thread() is not threading.main_thread():
        yield None
        return
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def reload_on_hangup(stop: threading.Event | None) -> Iterator[threading.Event | None]:
    """For live input, which has a `stop`: an event that SIGHUP sets."""
    if stop is None or not hasattr(signal, "SIGHUP"):
        yield None
        return
    reload = threading.Event()
    earlier = signal.signal(signal.SIGHUP, lambda number, frame: reload.set())
    try:
        yield reload
    finally:
        signal.signal(signal.SIGHUP, earlier)
