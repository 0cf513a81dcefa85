"""One interface for independent jobs, on this machine's threads or on a Dask cluster."""

import os
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from nidsmith.errors import InputError

CONNECT_SECONDS = 10


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def open_executor(scheduler: str | None = None) -> Iterator[Executor]:
    """Threads, or the Dask cluster at the address `scheduler`.

    Jobs must be module-level functions that give the same result when run twice: Dask repeats the jobs
    of a worker that it loses.
    """
    if scheduler is None:
        threads = ThreadPoolExecutor(core_count())
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port

        get_address_host_port(scheduler)  # A malformed address would otherwise fail only after a long wait.
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install nidsmith with its 'cluster' extra.") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with 'dask scheduler'."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def share(executor: Executor, value: object) -> Any:
    """A stand-in for a bulky argument of many jobs, which a cluster is then sent only once."""
    if isinstance(executor, ThreadPoolExecutor):
        return value
    with warnings.catch_warnings():
        # A job's result, though Dask advises scattering: this it can restore when it loses a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return executor._client.submit(_unchanged, value, pure=False)  # type: ignore[attr-defined]


def _unchanged(value: object) -> object:
    return value
