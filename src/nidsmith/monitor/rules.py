"""Rules that label flows by their addresses, ports and times."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from ipaddress import ip_network
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.records import Record, parse, read_settings
from nidsmith.table.addresses import address_numbers, span
from nidsmith.table.endpoints import ENDPOINTS, PROTOCOLS
from nidsmith.table.flows import Flows

MAX_RULES = 10_000


def _whole_day(end: object) -> object:
    """An end without a time of day includes that day."""
    return f"{end}T23:59:59.999999" if re.fullmatch(r"\d{4}-\d\d-\d\d", str(end)) else end


@dataclass(frozen=True)
class Rule(Record):
    """Matches a flow that meets every condition given. Times without a zone are UTC; `end` is included."""

    label: str
    source: str | tuple[str, ...] | None = None
    destination: str | tuple[str, ...] | None = None
    ports: int | tuple[int, ...] | None = None
    protocol: str | int | None = None
    start: datetime | None = None
    end: Annotated[datetime, BeforeValidator(_whole_day)] | None = None

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise InputError("the label is empty")
        if not self.conditions:
            raise InputError("a rule needs a source, destination, ports, protocol, start or end")
        if () in (self.source, self.destination, self.ports):
            raise InputError("a list is empty. Fill it, or leave its key out to match any value")
        if any(not 1 < time.year < 9999 and time.utcoffset() for time in (self.start, self.end) if time):
            raise InputError("a time with a zone must lie between the years 2 and 9998")
        if self.start and self.end and _in_utc(self.start) > _in_utc(self.end):
            raise InputError(f"the start {self.start} is after the end {self.end}")
        if isinstance(self.protocol, str) and self.protocol.lower() not in PROTOCOLS:
            raise InputError(f"protocol {self.protocol!r}: give a number or one of {', '.join(PROTOCOLS)}")
        if wrong := [port for port in _several(self.ports) if not 0 <= port <= 65535]:
            raise InputError(f"the port {wrong[0]} is not between 0 and 65535")
        for network in (*_several(self.source), *_several(self.destination)):
            ip_network(network, strict=False)

    @property
    def conditions(self) -> list[str]:
        """The columns that the rule reads."""
        given = {"src_ip": self.source, "dst_ip": self.destination, "dst_port": self.ports}
        given |= {"protocol": self.protocol, "time": self.start or self.end}  # type: ignore[dict-item]
        return [name for name, value in given.items() if value is not None]

    def matches(self) -> pl.Expr:
        """Over the columns of `comparable`."""
        # Where the meter missed the start, the lower port is probably the server's.
        is_reply = ~pl.col("oriented").fill_null(False) & (pl.col("src_port") < pl.col("dst_port"))
        swapped = is_reply & self._between("dst", "src")
        tests = [self._between("src", "dst").fill_null(False) | swapped]
        if self.protocol is not None:
            tests.append(pl.col("protocol") == PROTOCOLS.get(str(self.protocol).lower(), self.protocol))
        if self.start:
            tests.append(pl.col("time") >= _in_utc(self.start))
        if self.end:
            tests.append(pl.col("time") <= _in_utc(self.end))
        return pl.all_horizontal(tests).fill_null(False)

    def _between(self, client: str, server: str) -> pl.Expr:
        tests = [within(f"{client}_ip", self.source), within(f"{server}_ip", self.destination)]
        ports = _several(self.ports)
        return pl.all_horizontal(*tests, pl.col(f"{server}_port").is_in(ports) if ports else True)


@dataclass(frozen=True)
class Rules(Record):
    """The first rule that matches gives the label. `default` is for unlabelled flows that none matches."""

    rules: tuple[Rule, ...]
    default: str = "Benign"

    def __post_init__(self) -> None:
        if len(self.rules) > MAX_RULES:
            raise InputError(f"{len(self.rules):,} rules are more than the limit of {MAX_RULES:,}")

    @cached_property
    def _first_match(self) -> pl.Expr:
        indices = (
            pl.when(rule.matches()).then(pl.lit(index, pl.UInt32)) for index, rule in enumerate(self.rules)
        )
        return pl.coalesce(*indices, pl.lit(None, pl.UInt32)).alias("rule")

    def first_match(self, flows: Flows) -> pl.Series:
        """For each flow, the place of its rule, or null."""
        return comparable(flows).with_columns(self._first_match)["rule"]


def comparable(flows: Flows) -> pl.DataFrame:
    """The time and all ENDPOINTS, with addresses as numbers."""
    known = flows.tags.select("time").hstack(flows.endpoints)
    ends = pl.concat([ENDPOINTS.to_frame(), known], how="diagonal_relaxed")
    return ends.with_columns(address_numbers(ends[name]) for name in ("src_ip", "dst_ip"))


def read_rules(rules: PathLike | Mapping[str, Any]) -> Rules:
    if isinstance(rules, Mapping):
        return parse(Rules, dict(rules), "the rules")
    return parse(Rules, read_settings(rules), rules)


def _several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def within(column: str, networks: str | tuple[str, ...] | None) -> pl.Expr:
    spans = [span(ip_network(network, strict=False)) for network in _several(networks)]
    if not spans:
        return pl.lit(True)
    hosts = pl.Series([low for low, high in spans if low == high], dtype=pl.UInt128)
    ranges = ([pl.lit(end, pl.UInt128) for end in ends] for ends in spans if ends[0] < ends[1])
    return pl.any_horizontal(
        pl.col(column).is_in(hosts.implode()), *(pl.col(column).is_between(low, high) for low, high in ranges)
    )
