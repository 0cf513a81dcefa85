"""What already looked like an attack in traffic that was given as a baseline."""

import math
from dataclasses import astuple, dataclass

import polars as pl

from nidsmith.evaluation.confidence import Estimate
from nidsmith.table.flows import Flows

LISTED_RUNS = 50
_DAY_SECONDS = 86_400
# A longer pause lies between two captures, and is no time in which the network was watched.
_LONGEST_PAUSE_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Suspect:
    """One source's flows of one class. `target` is the address and port that got the most."""

    looks_like: str
    source: str
    flows: int
    hosts: int
    ports: int
    target: str
    first: str
    last: str


@dataclass(frozen=True)
class Screening:
    """Of all `flows`, `suspect_flows` were left out of the baseline. `suspects` lists the largest runs.

    `false_alarms_per_day` goes by the other flows alone: if a suspect is harmless, its flows come on top.
    """

    flows: int
    days: float
    suspect_flows: int
    suspects: tuple[Suspect, ...]
    false_alarms_per_day: Estimate

    @classmethod
    def of(cls, baseline: Flows, suspects: Flows, false_alarm_rate: Estimate) -> Screening:
        kept, left = (round(part.tags["weight"].cast(pl.Float64).sum()) for part in (baseline, suspects))
        days = _days_watched(baseline, suspects)
        per_day = (share * kept / days if days else math.nan for share in astuple(false_alarm_rate))
        return cls(kept + left, days, left, _listed(suspects), Estimate(*per_day))


def _listed(flows: Flows) -> tuple[Suspect, ...]:
    """The largest runs first. Flows count by their weights."""
    table = flows.endpoints.select("src_ip", "dst_ip").with_columns(
        *flows.tags.select("class", "time", "weight"), port=flows.features["conn_port"].cast(pl.Int32)
    )
    target = pl.when(pl.col("port") > 0).then(pl.format("{} port {}", "dst_ip", "port")).otherwise("dst_ip")
    runs = table.group_by("class", "src_ip").agg(
        pl.col("weight").sum().round().cast(pl.Int64),
        pl.col("dst_ip", "port").n_unique(),
        target=target.mode().min(),
        first=pl.col("time").min().dt.to_string("%FT%TZ"),
        last=pl.col("time").max().dt.to_string("%FT%TZ"),
    )
    largest = runs.sort("weight", "src_ip", "class", descending=[True, False, False]).head(LISTED_RUNS)
    return tuple(Suspect(*row) for row in largest.iter_rows())


def _days_watched(*parts: Flows) -> float:
    times = pl.concat(part.tags["time"] for part in parts).drop_nulls().sort()
    pauses = times.to_physical().diff().drop_nulls() / 1e6
    return float(pauses.filter(pauses <= _LONGEST_PAUSE_SECONDS).sum()) / _DAY_SECONDS
