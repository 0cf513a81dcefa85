"""Cells to the names of categories and labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from nidsmith.io.chunk import without_guard


def tidy(text: str) -> str:
    """Without padding, in one Unicode form. A whole number loses its decimals, so that 6.0 and 6 are one."""
    text = unicodedata.normalize("NFKC", without_guard(text.strip()))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def as_names(cells: pl.Series) -> pl.Series:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def commonest_first(cells: pl.Series) -> list[str]:
    counts = as_names(cells).drop_nulls().alias("name").value_counts()
    return [tidy(name) for name in counts.sort("count", "name", descending=[True, False])["name"]]


class Spellings:
    """Makes one name of words that differ only in letter case or a last full stop: the first one met.

    One or two letters are left alone, since they are often flags whose case matters.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = set(known)
        self._first: dict[str, str] = {}
        self.merged: dict[str, str] = {}
        self.meet(sorted(self._known))

    def meet(self, names: Iterable[str]) -> None:
        for name in names:
            self._first.setdefault(name.casefold().removesuffix("."), name)

    def of(self, name: str) -> str:
        if name in self._known or len(name) < 3:
            return name
        self.meet([name])
        first = self._first[name.casefold().removesuffix(".")]
        if first != name:
            self.merged[name] = first
        return first


def to_categories(cells: pl.Series, unset: Sequence[str], spellings: Spellings | None) -> pl.Series:
    names = as_names(cells)
    changes: dict[str, str | None] = {}
    for found in sorted(set(names if len(names) < 200 else names.unique()) - {None}):
        name = spellings.of(tidy(found)) if spellings else tidy(found)
        if not name or name in unset:
            changes[found] = None
        elif name != found:
            changes[found] = name
    return names.replace(changes) if changes else names
