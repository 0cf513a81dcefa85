"""One JSON object on each line. Nested keys become headings such as flow.start."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.chunk import SAMPLE_ROWS, Chunk, ReadingNotes, count_lines, is_utf8, unique_headings
from nidsmith.io.limits import MAX_LINE_BYTES, MAX_NESTING

KeyPath = tuple[str, ...]
ARRAY_START = re.compile(rb"\s*\[\s*?\n([ \t]*)\{[ \t\r]*\n")
_MAY_START_ARRAY, _ARRAY_START_BYTES = re.compile(rb"\s*(\[\s*(\{[ \t\r]*)?)?"), 100


@dataclass(frozen=True)
class JsonLines:
    """Parses blocks of whole lines. All values come as text, since a key's type may change between lines."""

    source: str
    written: dict[str, str]
    paths: dict[str, KeyPath]
    skip = titles = 0
    has_units = False
    quote = None
    keyed = True

    def parse(
        self, block: bytes, line: int, wanted: Sequence[str], numeric: Collection[str], tally: ReadingNotes
    ) -> Chunk:
        paths = {heading: self.paths.get(heading) or self._guess_path(heading) for heading in wanted}
        with suppress(pl.exceptions.PolarsError):
            if not _may_nest_deeply(block):
                nested = pl.read_ndjson(block, schema=_struct(list(paths.values())))
                if nested.height == count_lines(block):
                    columns = [_leaf(nested, path).alias(heading) for heading, path in paths.items()]
                    return Chunk(pl.DataFrame(columns), self.source, np.arange(line, line + nested.height))
        return self._parse_line_by_line(block, line, paths, tally)

    def _guess_path(self, heading: str) -> KeyPath:
        """A key that the first lines lack is nested, unless this file writes dots in its keys."""
        dotted = any("." in path[0] for path in self.paths.values())
        return (heading,) if dotted else tuple(heading.split("."))

    def _parse_line_by_line(
        self, block: bytes, line: int, paths: dict[str, KeyPath], tally: ReadingNotes
    ) -> Chunk:
        rows, indices = [], []
        lines = block.split(b"\n")
        for number, text in enumerate(lines, line):
            where = f"{self.source}, line {number:,}"
            if (leaves := _leaves_of(text)) is not None:
                values = (leaves.get(path) for path in paths.values())
                rows.append([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])
                indices.append(number)
            elif text.strip() and number == line + len(lines) - 1:
                tally.left_out("the last line is cut off", 1, where)
            elif text.strip():
                fault = f"{text[:40].decode(errors='replace')!r} does not start one whole JSON object"
                tally.malformed(where, fault, "Mend or remove the line")
        frame = pl.DataFrame(rows, schema=dict.fromkeys(paths, pl.String), orient="row")
        return Chunk(frame, self.source, np.array(indices, dtype=np.int64), is_utf8=is_utf8(block))


def sniff_json_lines(head: bytes, source: str) -> JsonLines:
    """Find the keys in the first lines of a file."""
    paths: dict[KeyPath, None] = {}
    for text in head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]:
        paths.update(dict.fromkeys(_leaves_of(text) or ()))
    if not paths:
        raise InputError(
            f"{source}, line 1: expected one whole JSON object on each line. "
            "Convert other JSON first, for example with `jq -c '.[]'`."
        )
    parents = {path[:length] for path in paths for length in range(1, len(path))}
    leaves = [path for path in paths if path not in parents]
    written = unique_headings([".".join(path) for path in leaves], source)
    return JsonLines(source, written, dict(zip(written, leaves, strict=True)))


class ArrayFlattener:
    """Puts each object of an indented JSON array, as nfdump writes it, on one line. Other text passes."""

    def __init__(self) -> None:
        self._held, self._is_known, self._ending = b"", False, b""

    def feed(self, data: bytes, is_last: bool) -> bytes:
        data, self._held = self._held + data, b""
        if not self._is_known:
            if not is_last and len(data) < _ARRAY_START_BYTES and _MAY_START_ARRAY.fullmatch(data):
                self._held = data
                return b""
            start = ARRAY_START.match(data)
            self._is_known, self._ending = True, b"\n" + start[1] + b"}" if start else b""
        if not self._ending:
            return data
        *records, self._held = data.split(self._ending)
        lines = [record.translate(None, b"\r\n").lstrip(b"[], \t") + b"}\n" for record in records]
        if is_last or len(self._held) > MAX_LINE_BYTES:
            lines, self._held = [*lines, self._held.translate(None, b"\r\n").strip(b"[], \t")], b""
        return b"".join(lines)


def _may_nest_deeply(block: bytes) -> bool:
    """polars recurses on nested values, and would overflow its stack on a line with very many brackets."""
    brackets = block.translate(None, bytes(set(range(256)) - set(b"[{\n"))).replace(b"{", b"[")
    return b"[" * 500 in brackets


def _leaves_of(text: bytes) -> dict[KeyPath, Any] | None:
    try:
        record = json.loads(text.decode(errors="replace"))
        if b"\\u" in text:
            json.dumps(record, ensure_ascii=False).encode()  # fails on half a surrogate pair, as polars would
    except ValueError, RecursionError:
        return None
    return dict(_walk(record, ())) if isinstance(record, dict) else None


def _walk(record: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and len(path) < MAX_NESTING:
            yield from _walk(value, (*path, name))
        else:
            yield (*path, name), value


def _struct(paths: list[KeyPath]) -> dict[str, Any]:
    children: dict[str, list[KeyPath]] = {}
    for first, *rest in paths:
        children.setdefault(first, []).extend([tuple(rest)] if rest else [])
    return {name: pl.Struct(_struct(below)) if below else pl.String for name, below in children.items()}


def _leaf(nested: pl.DataFrame, path: KeyPath) -> pl.Series:
    column = nested.get_column(path[0])
    for name in path[1:]:
        column = column.struct.unnest().get_column(name)
    return column
