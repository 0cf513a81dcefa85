"""Cells to typed endpoints, whatever the table calls them."""

import re
from collections.abc import Callable, Mapping

import polars as pl

from nidsmith.io.cells.names import as_names, tidy
from nidsmith.io.cells.numbers import to_numbers
from nidsmith.io.columns.catalog import Format, find
from nidsmith.schema.schema import Schema
from nidsmith.table.addresses import canonical
from nidsmith.table.endpoints import ENDPOINTS, PROTOCOLS
from nidsmith.table.layout import Layout

_TRUTHS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}


class EndpointReader:
    """`headings` says which column holds each endpoint, and `features` names the features that are read."""

    def __init__(self, known: Format, schema: Schema, layout: Layout, decimal: str) -> None:
        self.headings = {c.name: c.heading for c in layout.with_role("identifier") if c.name in ENDPOINTS}
        named = {c.name: c.heading for c in layout.with_role("feature")}
        named |= {c.heading: c.heading for c in layout.columns if c.role in ("ignored", "time", "identifier")}
        for name, spellings in known.endpoints.items():
            if found := find(named, spellings):
                self.headings[name] = named[found[0]]
        self._decimal = decimal
        self._derived: dict[str, pl.Expr] = {}
        if "src_ip" in self.headings and known.oriented:
            self._derived["oriented"] = pl.sql_expr(known.oriented).fill_null(False)
        for name in find(schema.names, ["duration", "dur"])[:1]:
            if layout.with_role("time") and schema[name].unit in _MICROSECONDS:
                micros = (pl.col(name) * _MICROSECONDS[schema[name].unit]).round().clip(0, 1e16)
                length = micros.cast(pl.Int64, strict=False).fill_null(0).cast(pl.Duration("us"))
                self._derived["end"] = length
                self.headings.pop("end", None)
        self._derived = {
            k: v for k, v in self._derived.items() if set(v.meta.root_names()) <= set(schema.names)
        }
        self.features = {name for value in self._derived.values() for name in value.meta.root_names()}

    def read(
        self,
        cells: Mapping[str, pl.Series],
        features: pl.DataFrame,
        starts: pl.Series,
        to_times: Callable[[pl.Series], pl.Series],
    ) -> pl.DataFrame:
        found = {
            name: to_times(cells[heading]) if name == "end" else self._typed(name, cells[heading])
            for name, heading in self.headings.items()
        }
        if self._derived:
            derived = features.select(pl.first(), *(v.alias(f"@{k}") for k, v in self._derived.items()))
            found |= {name: derived[f"@{name}"] for name in self._derived}
        if "end" in self._derived:
            found["end"] = starts + found["end"]
        if {"protocol", "src_ip"} <= found.keys() and (is_icmp := found["protocol"] == 1).any():
            # Zeek writes "icmp" for both versions of IP.
            is_six = is_icmp & found["src_ip"].str.contains(":", literal=True)
            found["protocol"] = found["protocol"].set(is_six.fill_null(False), PROTOCOLS["icmpv6"])
        if "protocol" in found and (codes := found.keys() & {"icmp_type", "icmp_code"}):
            is_other = ~found["protocol"].is_in([PROTOCOLS["icmp"], PROTOCOLS["icmpv6"]]).fill_null(False)
            found |= {name: found[name].set(is_other, None) for name in codes}
        return pl.DataFrame([found[name].alias(name) for name in ENDPOINTS if name in found])

    def _typed(self, name: str, cells: pl.Series) -> pl.Series:
        dtype = ENDPOINTS[name]
        if name.endswith("_ip"):
            return canonical(cells)
        if dtype == pl.String:
            return as_names(
                cells.cast(pl.Int64, strict=False) if cells.dtype.is_float() else cells
            ).str.strip_chars()
        cells = cells if cells.dtype.is_numeric() else cells.cast(pl.String)
        if dtype == pl.Boolean and cells.dtype == pl.String:
            return cells.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=dtype)
        if name == "protocol" and cells.dtype == pl.String:
            return protocol_numbers(cells)
        if (whole := cells.cast(pl.Int32, strict=False)).null_count() == cells.null_count():
            return whole.cast(dtype)
        distinct = cells.unique().drop_nulls()
        values = to_numbers(distinct, self._decimal)[0].cast(pl.Int32, strict=False)
        return cells.replace_strict(distinct, values, default=None).cast(dtype)


def protocol_numbers(cells: pl.Series) -> pl.Series:
    """Null for a name that is not among PROTOCOLS."""
    distinct = cells.unique().drop_nulls()
    texts = [tidy(text).lower().removesuffix(".") for text in distinct]
    numbers = [int(text) if re.fullmatch("[0-9]{1,3}", text) else PROTOCOLS.get(text) for text in texts]
    return cells.replace_strict(distinct, pl.Series(numbers, dtype=pl.Int32), default=None).cast(pl.Int32)
