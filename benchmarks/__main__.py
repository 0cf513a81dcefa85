"""Run the named benchmarks, or all speed benchmarks, and print one Markdown table."""

import sys
from importlib import import_module

from benchmarks.harness import Comparison, Timing

SPEED = (
    "reading",
    "scoring",
    "synthesis",
    "evasion",
    "metering",
    "latency",
    "main_job",
    "endurance",
    "cluster",
    "commands",
    "context",
    "comparing",
    "full_size",
)
HEADINGS = ("Feature", "Size", "Ours", "As a call", "Peer", "Peer's time", "Ratio", "Note")


def shown(timing: Timing) -> str:
    seconds = f"{timing.seconds * 1000:.3g} ms" if timing.seconds < 0.1 else f"{timing.seconds:.3g} s"
    return seconds if timing.peak_mb is None else f"{seconds}, {timing.peak_mb:,.0f} MB"


def cells(row: Comparison) -> tuple[str, ...]:
    peer = ("", "") if row.peer is None else (shown(row.peer), f"{row.peer.seconds / row.ours.seconds:.1f}x")
    return (
        row.feature,
        row.size,
        shown(row.ours),
        shown(row.api) if row.api else "",
        row.peer_name,
        *peer,
        row.note,
    )


def print_row(row: tuple[str, ...]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    print_row(HEADINGS)
    print_row(("---",) * len(HEADINGS))
    for name in sys.argv[1:] or SPEED:
        for comparison in import_module(f"benchmarks.{name}").run():
            print_row(cells(comparison))
