"""The flow meter: bytes of a capture go in, closed flows come out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nidsmith.capture.account import Account
from nidsmith.capture.clock import PacketClock
from nidsmith.capture.container import FRAMES_AT_ONCE, FrameFinder
from nidsmith.capture.decode import FRAGMENT, FRAGMENT_SLOTS, PACKET, SKIP_REASONS, decode
from nidsmith.capture.features import describe, packet_counts
from nidsmith.capture.flow_table import END_OF_TIME, FlowTable
from nidsmith.capture.profiles import Profile
from nidsmith.capture.tally import LENGTH, TOTAL
from nidsmith.errors import InputError
from nidsmith.table.flows import Flows

# About 300 MB when full.
MAX_OPEN_FLOWS = 500_000
ALONE = "alone in its flow, which the 2017 meter dropped"
LATE = "late for a finished connection, and without payload"


class Meter:
    """Meters one capture, which may go on in further files. How its bytes are cut changes nothing.

    `feed` and `wait` yield full batches of flows; `take` gives those that have closed since.
    """

    def __init__(self, profile: Profile, capacity: int = MAX_OPEN_FLOWS) -> None:
        self._profile = profile
        self._container, self._first_name = FrameFinder("the capture"), ""
        self._table = FlowTable(profile, capacity)
        self._clock = PacketClock()
        self._packets = np.zeros(FRAMES_AT_ONCE, PACKET)
        self._fragments = np.zeros(FRAGMENT_SLOTS, FRAGMENT)
        self._outcomes = np.zeros(len(SKIP_REASONS) + 1, np.int64)
        self._untimed = self._flows = self._in_flows = self._payload = self._alone = 0
        self._fault: str | None = None

    @property
    def has_flows(self) -> bool:
        return self._table.waiting > 0

    @property
    def is_damaged(self) -> bool:
        return self._container.damaged_at is not None

    @property
    def time(self) -> int:
        """That of the file's last packet so far, in microseconds."""
        return self._container.time

    @property
    def is_between_packets(self) -> bool:
        return self._container.is_between_packets

    @property
    def account(self) -> Account:
        """Complete after `finish`; until then some packets are in open flows."""
        skipped = {reason: int(self._outcomes[outcome]) for outcome, reason in SKIP_REASONS.items()}
        skipped |= {ALONE: self._alone, LATE: self._table.late}
        return Account(
            " to ".join(dict.fromkeys([self._first_name or self._container.name, self._container.name])),
            int(self._outcomes.sum()),
            self._in_flows,
            self._payload,
            self._flows,
            {reason: count for reason, count in skipped.items() if count},
            self._table.evicted,
            self._fault,
            self._untimed,
            self._clock.mended,
        )

    def feed(self, chunk: bytes) -> Iterator[Flows]:
        for data, frames in self._container.feed(chunk):
            count = decode(data, frames, self._fragments, self._outcomes, self._packets)
            if self._container.is_pcapng:
                self._untimed += int(frames["untimed"].sum())
            yield from self._add(self._clock.checked(self._packets[:count]))

    def open(self, name: str) -> None:
        """Take the next bytes as the start of a file. Open flows go on in it."""
        self._container, self._first_name = FrameFinder(name), self._first_name or name

    def wait(self, seconds: float) -> Iterator[Flows]:
        """Close the flows that are due once `seconds` have passed since the last packet of live traffic."""
        # Half a record means a slow pipe, not a quiet network.
        now = self.time + (int(seconds * 1e6) if self.is_between_packets else 0)
        if seconds or not self._clock.is_in_doubt:
            yield from self._add(self._clock.released(), now, hurried=True)

    def finish(self, fault: str | None = None) -> Iterator[Flows]:
        """Close every flow. The last batch has the notes. `fault` says why the bytes ended early."""
        if not self._container.started:
            found = fault or f"ends after {self._container.waiting_bytes} bytes"
            raise InputError(f"{self._container.name} {found}, before a capture's header is complete.")
        if self.is_damaged:
            fault = f"is damaged at byte {self._container.damaged_at:,}"
        elif self._container.waiting_bytes and not fault:
            fault = "is cut off in the middle of a packet"
        self._fault = fault
        yield from self._add(self._clock.released(), END_OF_TIME)
        yield replace(self.take(), notes=self.account.notes)

    def take(self) -> Flows:
        return self._described(self._table.take())

    def _add(self, packets: np.ndarray, then: int = -1, hurried: bool = False) -> Iterator[Flows]:
        return map(self._described, self._table.add(packets, then, hurried))

    def _described(self, flows: np.ndarray) -> Flows:
        if self._profile.is_original:
            kept = packet_counts(flows) > 1
            self._alone += len(flows) - int(kept.sum())
            flows = flows[kept]
        described = describe(flows, self._profile, self._flows + 1, self._container.name)
        self._flows += len(flows)
        self._in_flows += int(packet_counts(flows).sum())
        self._payload += int(flows["series"][:, LENGTH : LENGTH + 2, TOTAL].sum())
        return described
