"""Text files, cut into blocks of whole lines for a parser."""

import codecs
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from io import BufferedReader
from itertools import chain
from typing import BinaryIO

import polars as pl

from nidsmith.errors import InputError
from nidsmith.executors import core_count
from nidsmith.io.arrivals import as_stream
from nidsmith.io.cells.numbers import plain_numbers
from nidsmith.io.chunk import SAMPLE_ROWS, TOTAL_OR_UNITS, Chunk, ReadingNotes, count_lines
from nidsmith.io.limits import MAX_LINE_BYTES
from nidsmith.io.text.delimited import Delimited
from nidsmith.io.text.json_lines import ARRAY_START, ArrayFlattener, JsonLines, sniff_json_lines
from nidsmith.io.text.sniff import sniff_delimited

HEAD_BYTES = 1 << 20
# A block's rows take far more memory than its text. Larger blocks are no faster.
BLOCK_BYTES, _BLOCK_ROWS = 16 << 20, 60_000
# Two keep ahead of anything that uses the rows.
_MOST_WORKERS = 2
Parser = Delimited | JsonLines


class TextTable:
    """An open text file. `head` is its start, in whole lines; `rest` holds what follows, if anything."""

    def __init__(self, name: str, head: bytes, rest: BinaryIO | None = None) -> None:
        self.name, self._rest = name, rest
        self.parser = _sniff(head := head.removeprefix(codecs.BOM_UTF8), name)
        self.written, self.keyed = self.parser.written, self.parser.keyed
        self.body = b"".join(head.split(b"\n", self.parser.skip)[self.parser.skip :])
        self.first_line = self.parser.skip + 1
        start = self.body[: len(self.body) - len(b"".join(self.body.split(b"\n", SAMPLE_ROWS)[SAMPLE_ROWS:]))]
        self.sample: pl.DataFrame = self.parser.parse(
            start, 1, list(self.written), (), ReadingNotes(lenient=True)
        ).frame

    def chunks(self, wanted: Sequence[str], numeric: Collection[str], tally: ReadingNotes) -> Iterator[Chunk]:
        if self.parser.titles:
            tally.left_out("text above the header", self.parser.titles, f"{self.name}, line 1")
        if self.parser.has_units:
            tally.left_out(TOTAL_OR_UNITS, 1, f"{self.name}, line {self.parser.skip}")
        parser, workers = self.parser, min(core_count(), _MOST_WORKERS)
        # Only a caller that skips columns gets types that change from block to block: it just scores them.
        if isinstance(parser, Delimited) and len(wanted) < len(self.written):
            parser = replace(parser, whole=plain_numbers(self.sample, numeric, pl.Int32))
        pending: deque[tuple[Future[Chunk], ReadingNotes]] = deque()

        def oldest() -> Chunk:
            future, own = pending.popleft()
            chunk = future.result()
            tally.add(own)
            return chunk

        with ThreadPoolExecutor(workers) as threads:
            for block, line in self._blocks():
                own = ReadingNotes()
                pending.append((threads.submit(parser.parse, block, line, wanted, numeric, own), own))
                if len(pending) > workers:
                    yield oldest()
            while pending:
                yield oldest()

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        """Each block with the number of its first line."""
        line, held = self.first_line, self.body
        size = min(BLOCK_BYTES, _BLOCK_ROWS * (len(held) // (count_lines(held) + 1) + 1))
        while True:
            more = (self._rest.read(size), self._rest.readline(MAX_LINE_BYTES + 1)) if self._rest else ()
            block, held = b"".join([held, *more]), b""
            if any(more):
                block, held = _at_closed_quote(block, self.parser.quote)
            if not block:
                return
            check_line_lengths(block, self.name, line)
            yield block, line
            line += count_lines(block)


def open_text(name: str, stream: BufferedReader, encoding: str | None) -> TextTable:
    if encoding or ARRAY_START.match(stream.peek()):
        reads = chain(iter(partial(stream.read, HEAD_BYTES), b""), [None])
        stream = as_stream(map(recoder(name, encoding), reads))
    # A log that was emptied under its writer's feet starts with zero bytes.
    while (start := stream.peek(1)).startswith(b"\0"):
        stream.read(len(start) - len(start.lstrip(b"\0")))
    head = stream.read(HEAD_BYTES) + stream.readline(MAX_LINE_BYTES + 1)
    if b"\r" in head and b"\n" not in head and len(head) <= HEAD_BYTES:
        head = head.replace(b"\r", b"\n")
    return TextTable(name, head, stream)


def recoder(name: str, encoding: str | None) -> Callable[[bytes | None], bytes]:
    """Turns each piece of a text into UTF-8, with a line for each record. None marks the end."""
    try:
        "".encode(encoding or "utf-8")
        decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    except LookupError, ValueError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try windows-1252 or utf-16.") from None
    flattener = ArrayFlattener()

    def recode(data: bytes | None) -> bytes:
        try:
            text = decoder.decode(data or b"", final=data is None).encode() if decoder else data or b""
        except UnicodeError as error:
            raise InputError(f"{name} is not {encoding} text ({error}). Give another --encoding.") from None
        return flattener.feed(text, data is None)

    return recode


def check_line_lengths(block: bytes, source: str, line: int) -> None:
    start = 0
    while start + MAX_LINE_BYTES < len(block):
        end = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            number = line + block.count(b"\n", 0, start)
            raise InputError(
                f"{source}, line {number:,}: longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "Write one row on each line, ended by a line feed."
            )
        start = end + 1


def _sniff(head: bytes, name: str) -> Parser:
    if not head.strip():
        raise InputError(f"{name} is empty. Give a file with a row for each flow.")
    if b"\0" in head[:4096]:
        raise InputError(
            f"{name} is not UTF-8 text: it holds zero bytes, as UTF-16 and binary files do. "
            "Give --encoding utf-16, or save the table as UTF-8 CSV."
        )
    check_line_lengths(head, name, 1)
    is_json = head.lstrip().startswith((b"{", b"[{", b"[\n", b"[\r", b"[ "))
    return sniff_json_lines(head, name) if is_json else sniff_delimited(head, name)


def _at_closed_quote(block: bytes, quote: str | None) -> tuple[bytes, bytes]:
    """Split off the last lines if the block ends inside a quoted cell."""
    mark = (quote or "").encode()
    if not mark or mark not in block or block.count(mark) % 2 == 0:
        return block, b""
    end = len(block)
    while (start := block.rfind(b"\n", 0, end - 1) + 1) > max(0, len(block) - MAX_LINE_BYTES):
        if block.count(mark, start, end) % 2:
            return block[:start], block[start:]
        end = start
    return block, b""
