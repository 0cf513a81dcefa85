"""The threat model of a table whose meter is unknown, guessed from its columns' names."""

import re

from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import Allowance, Amount, ThreatModel

ASSUMED = "assumed"
_SHARE = "20%"
_SENDER_SET = r"\b(s|src ?)?ttl\b|\bwin(dow)?\b|\btos\b|\b(src|source|s) ?port\b"
_PORT = r"\b(d|ds|dst|dest)?port\b|\bdp\b|\bdst pt\b|\bresp p\b|\bservice\b"
_TIME = r"\bdur|\bseconds\b|\belapsed\b|\biat\b"
_PER_SECOND = {"ms": 1e3, "msec": 1e3, "millis": 1e3, "milliseconds": 1e3, "us": 1e6, "microseconds": 1e6}


def assume_threat_model(schema: Schema) -> ThreatModel:
    own = [feature for feature in schema.features if feature.name not in schema.derived]
    free = tuple(f.name for f in own if re.search(_SENDER_SET, _words(f)))
    ports = tuple(f.name for f in own if f.name not in free and re.search(_PORT, _words(f)) and f.is_nominal)
    measured = [f for f in own if f.kind in ("real", "count") and f.name not in free]
    shares: dict[str, Amount] = {f.name: _SHARE for f in measured}
    least: dict[str, Amount] = {f.name: growth for f in measured if (growth := _absolute_growth(f))}
    blocks = [
        Allowance(free=free, grow=shares, shrink=shares, unset=tuple(shares)),
        Allowance(grow=least),
        Allowance(free=ports, roles=("scanner", "owner")),
    ]
    description = (
        f"Nothing is known of this table's meter, so it is assumed that each count or measurement may move "
        f"by {_SHARE} either way. Going by their names, bytes may grow by 1,460, packets by 10 and times by "
        "5 s, the sender sets its TTL and window, and all but clients pick the port. Other categories, codes "
        "and flags stay."
    )
    return ThreatModel(ASSUMED, description, tuple(block for block in blocks if block.moves))


def _words(feature: Feature) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{feature.name} {feature.unit}")
    return re.sub(r"[^a-z]+", " ", parted.casefold())


def _absolute_growth(feature: Feature) -> float:
    words = _words(feature)
    if re.search(_TIME, words):
        return 5 * max(_PER_SECOND.get(word, 1.0) for word in words.split())
    if re.search(r"bytes\b|octets|\bsize\b|\blen(gth)?\b", words):
        return 1460.0
    return 10.0 if re.search(r"packets?\b|pkts?\b", words) else float(feature.kind == "count")
