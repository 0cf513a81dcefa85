"""One-way records, as NetFlow and IPFIX export them, to two-way flows."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith.io.columns.catalog import formats_of
from nidsmith.table.addresses import address_keys, mixed
from nidsmith.table.endpoints import PROTOCOLS, WITH_PORTS
from nidsmith.table.flows import Flows, concat

# A record waits for its other half until later ones have ended so much later, or so many have come.
WAIT_SECONDS = 120
WAIT_RECORDS = 200_000
# The longest silence between the two halves of one flow.
_GAP = 30_000_000
_SECOND = 1_000_000


def paired(parts: Iterable[Flows | None]) -> Iterator[Flows | None]:
    """Other meters' flows pass as they are, and so does None, which says that live input is idle."""
    pairing, arrived = Pairing(), time.monotonic()
    for part in parts:
        if part is None:
            yield pairing.finish() if time.monotonic() - arrived > WAIT_SECONDS else None
        elif _is_one_way(part):
            yield pairing.add(part)
            arrived = time.monotonic()
        else:
            yield part
    yield pairing.finish()


def _is_one_way(flows: Flows) -> bool:
    has_ends = {"src_ip", "dst_ip", "protocol", "end"} <= set(flows.endpoints.columns)
    has_ends = has_ends and "duration" in flows.schema.index
    return has_ends and any(known.one_way for known in formats_of(flows.schema.meter))


class Pairing:
    """Gives flows in the order of their first records. They do not depend on how the input is cut."""

    def __init__(self) -> None:
        self._held: Flows | None = None
        # For each held record: its key, the latest end so far, and the number of its other half.
        self._keys, self._clocks = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._partners: list[int | None] = []
        self._first, self._clock = 0, 0
        self._waiting: dict[int, deque[tuple[int, int, int, int]]] = {}

    def add(self, records: Flows) -> Flows:
        """The flows that can wait no longer, with the notes of these records."""
        keys, answers = _keys(records)
        starts = records.tags["time"].to_physical().fill_null(0).to_numpy()
        ends = records.endpoints["end"].to_physical().fill_null(0).to_numpy()
        clocks = np.maximum.accumulate(np.maximum(ends, self._clock))
        self._clock = int(clocks.max(initial=self._clock))
        # Exporters of two-way flows, and tables that were paired before, have counted the reply already.
        replies = records.features.get_column("dst_packets", default=pl.zeros(len(records), eager=True))
        is_whole = (replies.fill_null(0) > 0) | records.endpoints["src_ip"].is_null()
        self._match(
            zip(
                *(a.tolist() for a in (keys, answers, starts, ends, clocks, is_whole.to_numpy())), strict=True
            )
        )
        self._keys, self._clocks = np.append(self._keys, keys), np.append(self._clocks, clocks)
        self._held = concat([self._held, records]) if self._held else records
        overdue = int(np.searchsorted(self._clocks, self._clock - WAIT_SECONDS * _SECOND))
        ready = max(overdue, len(self._partners) - WAIT_RECORDS)
        while ready < len(self._partners) and self._partners[ready] is not None:
            ready += 1
        return replace(self._release(self._held, ready), notes=records.notes, source=records.source)

    def finish(self) -> Flows | None:
        """The flows that still wait, as they are."""
        return self._release(self._held, len(self._held)) if self._held else None

    def _match(self, records: Iterable[tuple[int, ...]]) -> None:
        partners, waiting, first = self._partners, self._waiting, self._first
        for number, (key, answer, start, end, clock, is_whole) in enumerate(records, first + len(partners)):
            partner, halves = number if is_whole else None, waiting.get(answer)
            while halves and partner is None:
                other, its_start, its_end, deadline = halves.popleft()
                is_waiting = clock <= deadline and number - other <= WAIT_RECORDS and other >= first
                if is_waiting and start <= its_end + _GAP and its_start <= end + _GAP:
                    partner, partners[other - first] = other, number
            if halves is not None and not halves:
                del waiting[answer]
            if partner is None:
                waiting.setdefault(key, deque()).append((number, start, end, clock + WAIT_SECONDS * _SECOND))
            partners.append(partner)

    def _release(self, held: Flows, count: int) -> Flows:
        own = np.arange(count)
        partners = np.array([-1 if p is None else p for p in self._partners[:count]], np.int64)
        is_alone = partners < 0
        partners = np.where(is_alone, own, partners - self._first)
        self._first += count
        for key in set(self._keys[:count][is_alone].tolist()) & self._waiting.keys():
            halves = self._waiting[key]
            while halves and halves[0][0] < self._first:
                halves.popleft()
            if not halves:
                del self._waiting[key]
        self._keys, self._clocks = self._keys[count:], self._clocks[count:]
        del self._partners[:count]
        if count:
            self._held = replace(held.take(np.arange(count, len(held))), notes=())
        leads = partners >= own
        return _joined(held, own[leads], partners[leads])


def _keys(records: Flows) -> tuple[np.ndarray, np.ndarray]:
    """Each record's key, and the key of a record that answers it."""
    ends = records.endpoints
    protocols = ends["protocol"].fill_null(0).to_numpy().astype(np.uint64)
    sides = []
    for side in ("src", "dst"):
        ports = ends[f"{side}_port"].fill_null(0).to_numpy() if f"{side}_port" in ends else 0
        ports = np.where(np.isin(protocols, WITH_PORTS), ports, 0).astype(np.uint64)
        sides.append(mixed(address_keys(ends[f"{side}_ip"]) + (ports << np.uint64(8)) + protocols))
    return mixed(sides[0]) + sides[1], mixed(sides[1]) + sides[0]


def _joined(records: Flows, first: np.ndarray, second: np.ndarray) -> Flows:
    """A flow for each pair of places. A record without another half is paired with itself."""
    is_swapped = _began(records, second, first)
    flows = records.take(np.where(is_swapped, second, first))
    reply, is_pair = np.where(is_swapped, first, second), pl.Series(first != second)
    own, theirs = flows.features, records.features[reply]
    starts, its_starts = (s.to_physical() for s in (flows.tags["time"], records.tags["time"][reply]))
    # Where times are cut to whole seconds, a difference of one may be next to nothing.
    delays = its_starts - starts
    delays *= (delays.abs() > _SECOND) | (starts % _SECOND != 0) | (its_starts % _SECOND != 0)
    lead = delays.clip(None, 0).fill_null(0)
    frame = pl.DataFrame({"own": own["duration"], "theirs": theirs["duration"] + delays / _SECOND})
    duration = (frame.max_horizontal() - lead / _SECOND).round(6)
    changed = [duration.alias("duration")]
    for name in ("packets", "bytes", "flags"):
        if f"src_{name}" in own and f"dst_{name}" in own:
            alone = own[f"dst_{name}"] if name == "flags" else own[f"dst_{name}"].fill_null(0)
            changed.append(theirs[f"src_{name}"].cast(alone.dtype).zip_with(is_pair, alone).alias(alone.name))
    starts = (starts + lead).cast(flows.tags["time"].dtype)
    end = starts + (duration * _SECOND).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    ends = flows.endpoints.with_columns(end=end.fill_null(starts))
    if "oriented" in ends:
        has_syn = own["src_flags"].str.contains("S", literal=True).fill_null(False)
        ends = ends.with_columns(ends["oriented"] | (is_pair & has_syn))
    tags = flows.tags.with_columns(time=starts)
    return replace(flows, features=own.with_columns(changed), tags=tags, endpoints=ends, notes=())


def _began(records: Flows, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether each of one's records is more likely the client's than the other's is."""
    ends, rows = records.endpoints, np.concatenate([one, other])
    blank = pl.Series(dtype=pl.String).clear(len(records))
    flags = records.features.get_column("src_flags", default=blank)[rows].cast(pl.String)
    syn, ack = (flags.str.contains(flag, literal=True).fill_null(False).to_numpy() for flag in "SA")
    ports = ends.get_column("src_port", default=blank)[rows].cast(pl.Int64).fill_null(0).to_numpy()
    ports = np.where(np.isin(ends["protocol"][rows].to_numpy(), WITH_PORTS), ports, 0)
    is_midstream = ack & ~syn & (ends["protocol"][rows] == PROTOCOLS["tcp"]).fill_null(False).to_numpy()
    starts = records.tags["time"][rows].to_physical().fill_null(0).to_numpy()
    # The strongest sign first. Who came first says nothing in the middle of a connection.
    signs = [syn & ~ack, ports >= 1024, np.where(is_midstream, 0, -starts), ports]
    verdict = np.zeros(len(one), np.int64)
    for sign in signs:
        mine, theirs = np.split(sign.astype(np.int64), 2)
        verdict = np.where(verdict == 0, np.sign(mine - theirs), verdict)
    return verdict > 0
