"""An incident as a person reads it: who, what, how urgent, why, and the rule that would silence it."""

import hashlib
from contextlib import suppress
from ipaddress import ip_address
from itertools import pairwise
from statistics import median
from typing import Any

import polars as pl

from nidsmith.monitor.allowlist import rule_text
from nidsmith.monitor.severity import BURST, SEVERITIES, incident_severity
from nidsmith.phrases import duration, listing

# Distinct values are counted exactly up to here, and beyond to about 3%.
SKETCH_SIZE = 1024
LISTED = 3
PROBES, OUTSIDE, MANY = "Internet probes", "(Internet)", "(many hosts)"
INCIDENT = pl.Schema(
    {"host": pl.String(), "class": pl.String(), "alerts": pl.Int64(), "score": pl.Float64()}
    | dict.fromkeys(("first", "last"), pl.Datetime("us"))
    | dict.fromkeys(("id", "status", "severity", "kind", "targets", "evidence", "rule"), pl.String())
)
_SETS = ("sources", "targets", "ports")
_LEAST_GAPS = 4


def described(incidents: pl.DataFrame) -> pl.DataFrame:
    """INCIDENT's columns, from the sums that `Incidents` keeps."""
    if incidents.is_empty():
        return INCIDENT.to_frame()
    rows = incidents.with_columns(
        incident_severity(),
        *(_size(pl.col(f"{name}_sketch")).alias(f"{name}_count") for name in _SETS),
        starts=pl.col("starts").cast(pl.List(pl.Int64)),
    ).drop(f"{name}_sketch" for name in _SETS)
    return pl.DataFrame([row | _in_words(row) for row in rows.iter_rows(named=True)], INCIDENT)


def most_urgent_first(incidents: pl.DataFrame) -> pl.DataFrame:
    order = [pl.col("severity").cast(pl.Enum(SEVERITIES)), pl.col("kind") == PROBES, -pl.col("alerts")]
    return incidents.sort(*order, "first", "id")


def _size(sketch: pl.Expr) -> pl.Expr:
    estimate = ((SKETCH_SIZE - 1) * 2.0**32 / sketch.list.max().clip(1)).round_sig_figs(2).cast(pl.Int64)
    return (
        pl.when(sketch.list.len() < SKETCH_SIZE).then(sketch.list.len()).otherwise(estimate.clip(SKETCH_SIZE))
    )


def _in_words(incident: dict[str, Any]) -> dict[str, Any]:
    identity = f"{incident['key']}|{incident['opened'] or incident['row']}"
    targets, others = [*filter(None, incident["targets"])], incident["targets_count"] - LISTED
    return {
        "id": hashlib.sha256(identity.encode()).hexdigest()[:12],
        "host": incident["sources"][0]
        if incident["sources_count"] == 1
        else OUTSIDE
        if incident["inbound"]
        else MANY,
        "kind": PROBES if incident["probe"] else incident["class"],
        "targets": ", ".join(targets)
        + (f" and {_count(others + LISTED, less=LISTED)} more" if others > 0 else "")
        or None,
        "evidence": ", ".join(filter(None, [_who(incident), _when(incident), *_what(incident)])),
        "rule": _rule(incident),
    }


def _who(incident: dict[str, Any]) -> str:
    count, sources, targets, ports = (incident[name] for name in ("alerts", *(f"{s}_count" for s in _SETS)))
    has_ends = any(incident["sources"]) or any(incident["targets"])
    words = [f"{count:,} {'connection' if has_ends else 'flow'}{'s' * (count > 1)}"]
    if sources > 1:
        words.append(f"from {_count(sources)} hosts")
    if any(incident["targets"]):
        words.append("to one server" if targets == 1 else f"to {_count(targets)} hosts")
    if ports > LISTED:
        words.append(f"on {_count(ports)} ports")
    elif known := sorted(filter(None, incident["ports"])):
        words.append(f"on port{'s' * (len(known) > 1)} {listing(map(str, known))}")
    return " ".join(words)


def _when(incident: dict[str, Any]) -> str:
    gaps = [(later - earlier) / 1e6 for earlier, later in pairwise(incident["starts"])]
    if not gaps:
        return ""
    span, usual = (incident["last"] - incident["first"]).total_seconds(), median(gaps)
    is_regular = sum(abs(gap - usual) <= usual / 5 for gap in gaps) >= max(_LEAST_GAPS, 0.6 * len(gaps))
    # Only the latest gaps are kept, so they must also account for the whole.
    if is_regular and usual >= 0.1 and usual * incident["alerts"] > span / 4:
        return f"every {_duration(usual)}"
    peak = f", up to {incident['peak']:,} in a minute" if span > 120 and incident["peak"] >= BURST else ""
    return f"within {_duration(span)}{peak}" if span else "all at once"


def _what(incident: dict[str, Any]) -> list[str]:
    count, failed, largest = incident["alerts"], incident["failed"], incident["largest"]
    facts = []
    if largest and count > 1 and incident["smallest"] >= 0.9 * largest:
        about = "about " * (incident["smallest"] < largest)
        facts.append(f"{about}{_bytes((incident['sent'] + incident['received']) / count)} each")
    elif largest:
        facts.append(f"{_bytes(incident['sent'])} sent and {_bytes(incident['received'])} received")
    if failed:
        share = f"{failed:,} " if failed < count else "all " * (count > 1)
        facts.append(f"{share}unanswered or refused")
    if incident["values"]:
        facts.append(f"{'the strongest ' * (count > 1)}with {incident['values']}")
    return facts


def _rule(incident: dict[str, Any]) -> str:
    """As narrow as it can be while it matches every alert so far."""
    known = {
        name: incident[name]
        for name in _SETS
        if incident[f"{name}_count"] <= LISTED and None not in incident[name]
    }
    sources, targets = (_addresses(known.get(name, [])) for name in ("sources", "targets"))
    if incident["probe"]:
        return rule_text({"destination": targets, "probes": [True]})
    ports = (
        sorted(known.get("ports", [])) if all(0 <= port < 65536 for port in known.get("ports", [])) else []
    )
    return rule_text(
        {"source": sources, "destination": targets, "ports": ports, "class": [incident["class"]]}
    )


def _addresses(texts: list[str]) -> list[str]:
    """Nothing if one of them is a name, which a rule cannot hold."""
    with suppress(ValueError):
        return [text for text in texts if ip_address(text)]
    return []


def _count(size: int, less: int = 0) -> str:
    return f"{size - less:,}" if size < SKETCH_SIZE else f"about {size:,}"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if 0.1 <= seconds < 120 else duration(seconds)


def _bytes(size: float) -> str:
    for unit, length in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= 10 * length:
            return f"{size / length:,.0f} {unit}"
    return f"{size:,.0f} byte{'s' * (round(size) != 1)}"
