"""Captures to a table of flows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO

import polars as pl

from nidsmith.capture.account import Account
from nidsmith.capture.profiles import profile_named
from nidsmith.errors import InputError
from nidsmith.files import PathLike, refuse_overwrite
from nidsmith.io.captures.metering import captures_in, meter_files
from nidsmith.io.load import as_items
from nidsmith.io.restore import to_input_frame
from nidsmith.io.spread import for_each_file, one_ahead
from nidsmith.io.streams import is_path
from nidsmith.io.write import check_table_path, write_table
from nidsmith.progress import task
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section
from nidsmith.report.metering import account_blocks
from nidsmith.report.result import Result


@dataclass(frozen=True, repr=False)
class Metering(Result):
    """`table` holds the flows if they were not written to `out`."""

    meter: str
    packets: int
    flows: int
    captures: tuple[Account, ...]
    out: PathLike | None
    table: pl.DataFrame | None = field(metadata=NOT_IN_JSON)

    def document(self) -> Document:
        written = f", written to {self.out}" if self.out else ""
        subtitle = f"{self.flows:,} flows from {self.packets:,} packets (meter {self.meter}){written}"
        return Document("Flows", subtitle, sections=[Section("", account_blocks(self.captures))])


def flows(
    captures: PathLike | BinaryIO | Sequence[PathLike | BinaryIO],
    out: PathLike | None = None,
    *,
    meter: str = "corrected",
    scheduler: str | None = None,
    stop: Event | None = None,
) -> Metering:
    """Meter pcap or pcapng files, folders of them, or "-" for standard input.

    Files whose times run on are metered as one recording, with one account. Flows come in the order in which
    they close. With `out`, memory does not grow with the capture.
    A capture that is cut off or damaged gives the flows before that place, and its account says so.
    Setting `stop` ends the reading of a pipe as if it had closed.
    """
    profile = profile_named(meter)
    items = [found for item in as_items(captures) for found in _expanded(item)]
    if not items:
        raise InputError("No capture was given. Name a pcap or pcapng file.")
    if out is not None:
        check_table_path(out)
        refuse_overwrite(out, items)
    accounts: list[Account] = []

    def frames() -> Iterator[pl.DataFrame]:
        with task("Metering packets") as advance:
            for part in one_ahead(for_each_file(partial(meter_files, profile, stop), items, scheduler)):
                if isinstance(part, Account):
                    accounts.append(part)
                else:
                    advance(len(part))
                    yield to_input_frame(part)

    table = pl.concat(frames()) if out is None else None
    if out is not None:
        write_table(out, frames())
    packets, count = (sum(getattr(account, name) for account in accounts) for name in ("packets", "flows"))
    return Metering(profile.meter, packets, count, tuple(accounts), out, table)


def _expanded(item: Any) -> list[Any]:
    if not is_path(item) or not Path(item).is_dir():
        return [item]
    if found := captures_in(Path(item)):
        return found
    raise InputError(f"{item} holds no pcap or pcapng file. Name a capture, or a folder of captures.")
