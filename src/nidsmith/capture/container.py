"""Finding the frames in a pcap or pcapng stream that arrives in pieces of any size."""

import struct
from collections.abc import Iterator

import numpy as np

from nidsmith.capture.compiled import Struct, kernel, step
from nidsmith.capture.magic import PCAP, PCAPNG, starts_capture
from nidsmith.errors import InputError

MAX_RECORD_BYTES = 16 << 20
MAX_INTERFACES = 4096
FRAMES_AT_ONCE = 4096
_SMALL_BYTES = 1 << 20
# The end of the year 9999. A later time cannot be written as a date.
LAST_SECOND = 253_402_300_799

# `start` is the frame's place in the buffer; `captured` falls short of `length` under a snap length.
FRAME = np.dtype([(name, "i8") for name in ("time", "start", "captured", "length", "link", "untimed")])
INTERFACE = np.dtype(
    [(name, "i8") for name in ("link", "ticks_per_second", "offset_seconds", "checksum_bytes")]
)

SECTION, DESCRIPTION, OLD_PACKET, SIMPLE_PACKET, PACKET = 0x0A0D0D0A, 1, 2, 3, 6
RESOLUTION_OPTION, CHECKSUM_OPTION, OFFSET_OPTION = 9, 13, 14
# Set in the link type of a pcap file if its top four bits give the checksum's length in 16-bit words.
HAS_CHECKSUM = 1 << 26
# Why a walk stopped.
NEEDS_BYTES, FULL, HEADER, DAMAGED = range(4)


class FrameFinder:
    """Reads one capture. After damage it sets `damaged_at` and ignores the rest: records carry no marks.

    `time` is that of the last frame so far.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.damaged_at: int | None = None
        self._buffer = bytearray()
        self._consumed = 0
        self._order = ""
        self.is_pcapng = False
        self._interfaces = np.zeros(MAX_INTERFACES, INTERFACE)
        self._interface_count = 0
        self._frames = np.zeros(FRAMES_AT_ONCE, FRAME)
        self.time = 0

    @property
    def started(self) -> bool:
        return bool(self._order)

    @property
    def waiting_bytes(self) -> int:
        """The size of the incomplete record at the end of what was fed."""
        return len(self._buffer)

    @property
    def is_between_packets(self) -> bool:
        return self.started and not self._buffer and self.damaged_at is None

    def feed(self, chunk: bytes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield bytes with the frames that they hold. Both are valid until the next step only."""
        if self.damaged_at is not None:
            return
        self._buffer += chunk
        if not self.started and not self._read_file_header():
            return
        data = np.frombuffer(self._buffer, np.uint8)
        index, stop = 0, FULL
        while stop in (FULL, HEADER):
            interfaces = self._interfaces[: self._interface_count]
            index, count, stop = _walk(
                data, index, self.is_pcapng, self._order == ">", interfaces, self.time, self._frames
            )
            if count:
                self.time = int(self._frames["time"][count - 1])
                yield data, self._frames[:count]
            if stop == HEADER:
                index, stop = self._read_header_block(index)
        if stop == DAMAGED:
            self.damaged_at = self._consumed + index
        # Copied, since arrays may still point into the buffer. Only a huge record grows in place.
        if index or len(self._buffer) < _SMALL_BYTES:
            self._buffer = self._buffer[index:]
            self._consumed += index

    def _read_file_header(self) -> bool:
        magic = bytes(self._buffer[:4])
        if len(magic) == 4 and not starts_capture(magic):
            raise InputError(
                f"{self.name} is not a capture: it starts with {magic!r}, not as pcap or pcapng does. "
                "Convert other capture formats with 'editcap -F pcapng'."
            )
        if len(self._buffer) < 24:
            return False
        if magic == PCAPNG:
            self.is_pcapng, self._order = True, "<"
            return True
        self._order, ticks = PCAP[magic]
        (link,) = struct.unpack_from(f"{self._order}I", self._buffer, 20)
        checksum = 2 * (link >> 28) if link & HAS_CHECKSUM else 0
        self._interfaces[0], self._interface_count = (link & 0xFFFF, ticks, 0, checksum), 1
        del self._buffer[:24]
        self._consumed = 24
        return True

    def _read_header_block(self, index: int) -> tuple[int, int]:
        """Take in the section or interface block at `index`. Returns the next place and how to go on."""
        section = self._buffer[index : index + 4] == PCAPNG
        order = self._order
        if section:
            mark = bytes(self._buffer[index + 8 : index + 12])
            order = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}.get(mark, "")
        size = struct.unpack_from(f"{order}I", self._buffer, index + 4)[0] if order else 0
        if not 20 <= size <= MAX_RECORD_BYTES or size % 4:
            return index, DAMAGED
        if index + size > len(self._buffer):
            return index, NEEDS_BYTES
        if section:
            self._order, self._interface_count = order, 0
        elif self._interface_count == MAX_INTERFACES:
            return index, DAMAGED
        else:
            body = self._buffer[index + 8 : index + size - 4]
            self._interfaces[self._interface_count] = _describe_interface(body, order)
            self._interface_count += 1
        return index + size, HEADER


def _describe_interface(body: bytearray, order: str) -> tuple[int, int, int, int]:
    ticks, offset, checksum, index = 10**6, 0, 0, 8
    while index + 4 <= len(body):
        code, size = struct.unpack_from(f"{order}HH", body, index)
        value = body[index + 4 : index + 4 + size]
        if code == RESOLUTION_OPTION and len(value) == 1:
            ticks = min((2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F), 10**18)
        elif code == CHECKSUM_OPTION and len(value) == 1:
            # The standard has said both bits and bytes.
            checksum = value[0] // 8 or value[0]
        elif code == OFFSET_OPTION and len(value) == 8:
            offset = max(-LAST_SECOND, min(struct.unpack(f"{order}q", value)[0], LAST_SECOND))
        index += 4 + (size + 3) // 4 * 4
    return struct.unpack_from(f"{order}H", body)[0], ticks, offset, checksum


@step
def _word(data: np.ndarray, at: int, big_endian: bool) -> int:
    a, b, c, d = np.int64(data[at]), np.int64(data[at + 1]), np.int64(data[at + 2]), np.int64(data[at + 3])
    return int(a << 24 | b << 16 | c << 8 | d if big_endian else d << 24 | c << 16 | b << 8 | a)


@step
def _microseconds(seconds: int, ticks: int, interface: Struct) -> int:
    rate = interface.ticks_per_second
    if ticks >= rate:
        seconds, ticks = min(seconds + ticks // rate, LAST_SECOND), ticks % rate
    if rate != 10**6:
        ticks = ticks * 10**6 // rate if rate <= 10**12 else ticks // (rate // 10**6)
    return int(max(0, min(seconds + interface.offset_seconds, LAST_SECOND)) * 10**6 + ticks % 10**6)


@kernel
def _walk(
    data: np.ndarray,
    index: int,
    pcapng: bool,
    big_endian: bool,
    interfaces: np.ndarray,
    time: int,
    frames: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `frames` from `index` on. Returns the place reached, the frames found and the reason to stop."""
    count = 0
    while count < len(frames):
        if index + (12 if pcapng else 16) > len(data):
            return index, count, NEEDS_BYTES
        first, second = _word(data, index, big_endian), _word(data, index + 4, big_endian)
        third = _word(data, index + 8, big_endian)
        if pcapng and first in (SECTION, DESCRIPTION):
            return index, count, HEADER
        size = second if pcapng else 16 + third
        if size > MAX_RECORD_BYTES or (pcapng and (size < 12 or size % 4)):
            return index, count, DAMAGED
        if index + size > len(data):
            return index, count, NEEDS_BYTES
        if not pcapng:
            source, start, captured = 0, 16, third
            length = _word(data, index + 12, big_endian)
            # A run of zeros, as a crash leaves at the end of a file, would pass for empty packets.
            if length == 0 and captured == 0 and first == 0:
                return index, count, DAMAGED
            time = _microseconds(first, second, interfaces[0])
        elif first == SIMPLE_PACKET:
            # It has no time of its own, and takes that of the packet before.
            if size < 16 or len(interfaces) == 0:
                return index, count, DAMAGED
            source, start, captured, length = 0, 12, min(third, size - 16), third
        elif first in (PACKET, OLD_PACKET):
            source = third if first == PACKET else third >> 16 if big_endian else third & 0xFFFF
            if size < 32 or source >= len(interfaces):
                return index, count, DAMAGED
            start, captured = 28, _word(data, index + 20, big_endian)
            length = _word(data, index + 24, big_endian)
            if captured > size - 32:
                return index, count, DAMAGED
            high = _word(data, index + 12, big_endian) & 0x7FFFFFFF
            time = _microseconds(0, high << 32 | _word(data, index + 16, big_endian), interfaces[source])
        else:
            index += size
            continue
        frame = frames[count]
        frame.time, frame.start, frame.link = time, index + start, interfaces[source].link
        frame.length = max(max(length, captured) - interfaces[source].checksum_bytes, 0)
        frame.captured = min(captured, frame.length)
        frame.untimed = pcapng and first == SIMPLE_PACKET
        index += size
        count += 1
    return index, count, FULL
