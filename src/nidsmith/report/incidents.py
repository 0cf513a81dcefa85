"""Incidents, the noisiest hosts, a timeline, and examples of mistakes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from nidsmith.monitor.severity import SEVERITIES
from nidsmith.monitor.totals import Overview
from nidsmith.phrases import listing
from nidsmith.report.alerts import hosts_table
from nidsmith.report.document import Block, Cell, Lines, Section, Table, Text

_TIMELINE_STEPS = 240
_TIMELINE_CLASSES = 8


def incident_count(overview: Overview) -> str:
    parts = listing(f"{count:,} {name}" for name, count in overview.by_severity.items() if count)
    return f"{overview.incidents:,} incident{'s' * (overview.incidents != 1)}" + (
        f" ({parts})" if parts else ""
    )


def _in_brief(overview: Overview) -> str:
    hours, text = overview.hours, incident_count(overview)
    if hours and hours >= 1:
        text += f" in {hours:,.1f} hours of traffic: {overview.incidents * 24 / hours:,.1f} a day"
    text += "."
    if overview.most_urgent:
        first = overview.most_urgent[0]
        source = f" by {first['host']}" if first["host"] else ""
        text += f" The most urgent is {first['kind']}{source}: {first['evidence']}."
    return text


def incident_sections(overview: Overview, remark: str = "") -> list[Section]:
    days: list[list[Cell]] = [
        [day, sum(counts.values()), *counts.values()] for day, counts in overview.by_day.items()
    ]
    keys = ("severity", "kind", "host", "targets", "first", "evidence", "rule")
    headings = ["Severity", "Kind", "Host", "Targets", "Began", "Evidence", "Rule that would silence it"]
    tables = [
        Table(
            "The most urgent",
            headings,
            [[incident[key] for key in keys] for incident in overview.most_urgent],
        ),
        Table("Incidents per day (UTC)", ["Day", "All", *map(str.title, SEVERITIES)], days),
        hosts_table(overview.by_host),
    ]
    blocks: list[Block] = [Text(" ".join(filter(None, [_in_brief(overview), remark])))]
    blocks += [*(table for table in tables if table.rows), *_timeline(overview.timeline)]
    examples = [
        _examples("False alarms", "Called", "class", overview.false_alarms),
        _examples("Misses", "Label", "label", overview.misses),
    ]
    shown = [table for table in examples if table.rows]
    return [Section("Incidents", blocks), *([Section("Examples of mistakes", shown)] if shown else [])]


def _examples(title: str, heading: str, key: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    columns = {
        key: heading,
        "flows": "Flows",
        "src_ip": "Source",
        "dst_ip": "Destination",
        "dst_port": "Port",
    }
    columns |= {"time": "Time", "row": "Row", "score": "Score"}
    known = [name for name in columns if any(row[name] is not None for row in rows)]
    cells = [
        [str(row[name]) if name == "dst_port" and row[name] else row[name] for name in known] for row in rows
    ]
    note = "Flows of one source and kind are counted together, and the one with the highest score is shown."
    return Table(title, [columns[name] for name in known], cells, note)


def _timeline(by_class: Mapping[str, Mapping[str, int]]) -> list[Lines]:
    hours = {hour: datetime.fromisoformat(hour) for counts in by_class.values() for hour in counts}
    if len(hours) < 2:
        return []
    start = min(hours.values())
    offsets = {hour: int((time - start).total_seconds()) // 3600 for hour, time in hours.items()}
    step = max(offsets.values()) // _TIMELINE_STEPS + 1
    xs, series = range(0, max(offsets.values()) + 1, step), {}
    for name in sorted(by_class, key=lambda name: -sum(by_class[name].values()))[:_TIMELINE_CLASSES]:
        ys = [0.0] * len(xs)
        for hour, count in by_class[name].items():
            ys[offsets[hour] // step] += count / step
        series[name] = (xs, ys)
    return [Lines("Timeline", f"Hours since {start:%Y-%m-%d %H:%M} UTC", "Alerts an hour", series)]
