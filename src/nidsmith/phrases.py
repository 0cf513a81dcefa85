"""Pieces of the sentences in errors, notes and reports."""

from collections.abc import Iterable


def listing(items: Iterable[str], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
