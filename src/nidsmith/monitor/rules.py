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
from nidsmith.table.addresses import address_numbers, within
from nidsmith.table.endpoints import ENDPOINTS, PROTOCOLS
from nidsmith.table.flows import Flows

MAX_RULES = 10_000


def _whole_day(end: object) -> object:
    """An end without a time of day includes that day."""
    return f"{end}T23:59:59.999999" if re.fullmatch(r"\d{4}-\d\d-\d\d", str(end)) else end


LastMoment = Annotated[datetime, BeforeValidator(_whole_day)]


@dataclass(frozen=True)
class Rule(Record):
    """Matches a flow that meets every condition given. Times without a zone are UTC; `end` is included."""

    label: str
    source: str | tuple[str, ...] | None = None
    destination: str | tuple[str, ...] | None = None
    ports: int | tuple[int, ...] | None = None
    protocol: str | int | None = None
    start: datetime | None = None
    end: LastMoment | None = None

    def __post_init__(self) -> None:
        if not self.label.strip():
            raise InputError("the label is empty")
        if not self.conditions:
            raise InputError("a rule needs a source, destination, ports, protocol, start or end")
        if () in (self.source, self.destination, self.ports):
            raise InputError("a list is empty. Fill it, or leave its key out to match any value")
        if any(not 1 < time.year < 9999 and time.utcoffset() for time in (self.start, self.end) if time):
            raise InputError("a time with a zone must lie between the years 2 and 9998")
        if self.start and self.end and in_utc(self.start) > in_utc(self.end):
            raise InputError(f"the start {self.start} is after the end {self.end}")
        if isinstance(self.protocol, str) and self.protocol.lower() not in PROTOCOLS:
            raise InputError(f"protocol {self.protocol!r}: give a number or one of {', '.join(PROTOCOLS)}")
        if wrong := [port for port in several(self.ports) if not 0 <= port <= 65535]:
            raise InputError(f"the port {wrong[0]} is not between 0 and 65535")
        for network in (*several(self.source), *several(self.destination)):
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
            tests.append(pl.col("time") >= in_utc(self.start))
        if self.end:
            tests.append(pl.col("time") <= in_utc(self.end))
        return pl.all_horizontal(tests).fill_null(False)

    def _between(self, client: str, server: str) -> pl.Expr:
        sides = {client: self.source, server: self.destination}
        tests = [within(f"{side}_ip", several(networks)) for side, networks in sides.items() if networks]
        ports = several(self.ports)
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


def ends_of(flows: Flows) -> pl.DataFrame:
    """The time and all ENDPOINTS, null where the flows lack them."""
    known = flows.tags.select("time").hstack(flows.endpoints)
    return pl.concat([ENDPOINTS.to_frame(), known], how="diagonal_relaxed")


def comparable(flows: Flows) -> pl.DataFrame:
    """`ends_of`, with addresses as numbers."""
    ends = ends_of(flows)
    return ends.with_columns(address_numbers(ends[name]) for name in ("src_ip", "dst_ip"))


def read_rules(rules: PathLike | Mapping[str, Any]) -> Rules:
    if isinstance(rules, Mapping):
        return parse(Rules, dict(rules), "the rules")
    return parse(Rules, read_settings(rules), rules)


def several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
