"""Pieces of the sentences in errors, notes and reports."""

from collections.abc import Iterable


def listing(items: Iterable[str], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two, as in '90 s' and '15 minutes'."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{float(f'{seconds:.2g}'):g} s"
