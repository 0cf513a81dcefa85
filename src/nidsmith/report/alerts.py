"""Alerts as lines of text, and their totals."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from nidsmith.report.document import Section, Table
from nidsmith.report.wording import DASH, printable

# Fixed, since lines are printed before later ones are known. A longer value pushes its own line along.
_WIDTHS = {
    "row": 7, "time": 19, "src_ip": 15, "src_port": 8, "dst_ip": 15, "dst_port": 8, "protocol": 8, "uid": 18,
    "host": 15, "class": 12, "alerts": 7, "score": 6, "first": 19, "last": 19, "features": 0,
}  # fmt: skip


def alert_lines(rows: pl.DataFrame, with_headings: bool) -> str:
    """Rows or groups from `detect` as an aligned table. Rows with a time go without their number."""
    names = [name for name in _WIDTHS if name in rows and not (name == "row" and "time" in rows)]
    lines = [names] * with_headings + [list(map(_text, row)) for row in rows[names].iter_rows()]
    widths = [_WIDTHS[name] for name in names]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return DASH if value is None else f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def counts_section(by_class: Mapping[str, int], by_host: Sequence[Mapping[str, Any]]) -> Section:
    hosts = [[group[key] for key in ("host", "class", "alerts", "first", "last")] for group in by_host]
    tables = [
        Table("", ["Class", "Alerts"], list(by_class.items())),
        Table("Hosts with the most alerts", ["Host", "Class", "Alerts", "First", "Last"], hosts),
    ]
    return Section("", [table for table in tables if table.rows])
