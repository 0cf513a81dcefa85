"""Progress of long work. The library only announces it; the command draws it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listeners: list[Listener] = []


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work. The block gets a function to call with each number of steps done."""
    return _listeners[-1](description, total) if _listeners else nullcontext(lambda steps: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the tasks of all threads to `listener` while the block runs."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
