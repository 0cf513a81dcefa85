"""Alerts and incidents as lines of text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from nidsmith.report.document import Table
from nidsmith.report.wording import DASH, printable

# Fixed, since lines are printed before later ones are known. A longer value pushes its own line along.
_WIDTHS = {
    "row": 7, "time": 19, "src_ip": 15, "src_port": 8, "dst_ip": 15, "dst_port": 8, "protocol": 8, "uid": 18,
    "class": 12, "score": 6, "features": 0,
}  # fmt: skip


def alert_lines(rows: pl.DataFrame, with_headings: bool) -> str:
    """Rows from `detect` as an aligned table. Rows with a time go without their number."""
    names = [name for name in _WIDTHS if name in rows and not (name == "row" and "time" in rows)]
    lines = [names] * with_headings + [list(map(_text, row)) for row in rows[names].iter_rows()]
    widths = [_WIDTHS[name] for name in names]
    return "".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() + "\n" for line in lines)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return DASH if value is None else f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def incident_lines(incidents: pl.DataFrame, with_status: bool) -> str:
    """Three lines for each: what it is, the evidence, and the rule that would silence it."""
    lines = []
    for incident in incidents.iter_rows(named=True):
        shown = {name: _text(value) for name, value in incident.items()}
        ends = f"  {shown['host']} -> {shown['targets']}" if incident["host"] or incident["targets"] else ""
        times = f"  {shown['first']} to {shown['last']}" if incident["first"] else ""
        status = f" {shown['status']}" if with_status else ""
        lines += [
            f"{shown['severity']:<7} {shown['kind']}{ends}{times}  [{shown['id']}{status}]",
            f"{'':<7} {shown['evidence']}",
            f"{'':<7} to ignore: {shown['rule']}",
        ]
    return "".join(f"{line}\n" for line in lines)


def hosts_table(by_host: Sequence[Mapping[str, Any]]) -> Table:
    hosts = [[group[key] for key in ("host", "class", "alerts", "first", "last")] for group in by_host]
    return Table("Hosts with the most alerts", ["Host", "Class", "Alerts", "First", "Last"], hosts)
