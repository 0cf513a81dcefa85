"""A run's counts in Prometheus's text format, for node_exporter's textfile collector."""

import time
from collections.abc import Mapping

from nidsmith.files import PathLike, write_bytes
from nidsmith.monitor.incidents import Incidents
from nidsmith.monitor.severity import SEVERITIES
from nidsmith.monitor.totals import Totals


def write_metrics(path: PathLike, totals: Totals, unread_bytes: int = 0) -> None:
    """Counters start from 0 with each run."""
    now, incidents = time.time(), totals.incidents or Incidents(live=False)
    lag = 0.0 if totals.last_end is None else max(0.0, now - totals.last_end / 1e6)
    families = [
        _family("flows_total", "Flows scored", totals.flows),
        _family("alerts_total", "Alerts raised", totals.by_class, "class"),
        _family("silenced_alerts_total", "Alerts that an ignore rule silenced", totals.silenced),
        _family(
            "incidents_total",
            "Incidents, by severity when first told",
            {s: incidents.opened[s] for s in SEVERITIES},
            "severity",
        ),
        _family("open_incidents", "Incidents that may still grow", incidents.open_count),
        _family(
            "skipped_lines_total", "Lines that gave no flow", {"malformed": 0, **totals.skipped}, "reason"
        ),
        _family("lag_seconds", "Time since the last flow scored ended", round(lag, 3)),
        _family("unread_bytes", "Bytes of followed logs that wait to be read", unread_bytes),
        _family(
            "drift", "Distance from the model's benign rows; 1 and above is drift", round(totals.drift, 3)
        ),
        _family("last_update_timestamp_seconds", "When this file was written", round(now, 3)),
    ]
    write_bytes(path, "".join(families).encode())


def _family(name: str, meaning: str, values: float | Mapping[str, int], label: str = "") -> str:
    name, kind = f"nidsmith_{name}", "counter" if name.endswith("_total") else "gauge"
    if isinstance(values, Mapping):
        samples = [f'{name}{{{label}="{_escaped(key)}"}} {value}\n' for key, value in values.items()]
    else:
        samples = [f"{name} {values}\n"]
    return "".join([f"# HELP {name} {meaning}.\n# TYPE {name} {kind}\n", *samples])


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
