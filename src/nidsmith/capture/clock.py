"""Telling a few packets with a wrong time from a pause, or from a clock that was set."""

import numpy as np

from nidsmith.capture.compiled import kernel
from nidsmith.capture.decode import PACKET

JUMP_US = 60_000_000
# A jump is believed unless one of so many packets after it is back at the time before.
WITNESSES = 8


class PacketClock:
    """Gives such a packet the time of the one before, since it would otherwise time out every open flow."""

    def __init__(self) -> None:
        self.mended = 0
        self._time = -1
        self._held = np.zeros(0, PACKET)

    @property
    def is_in_doubt(self) -> bool:
        return len(self._held) > 0

    def checked(self, packets: np.ndarray) -> np.ndarray:
        """Holds back the packets from a jump on, until their witnesses have come."""
        return self._check(np.concatenate([self._held, packets]) if self.is_in_doubt else packets, WITNESSES)

    def released(self) -> np.ndarray:
        """The packets that were held back, judged by the witnesses that there are."""
        return self._check(self._held, 0)

    def _check(self, packets: np.ndarray, witnesses: int) -> np.ndarray:
        ready, mended, self._time = _mend(packets, self._time, witnesses)
        self.mended += mended
        if ready == len(packets) and not self.is_in_doubt:
            return packets
        self._held = packets[ready:].copy()
        return packets[:ready]


@kernel
def _mend(packets: np.ndarray, time: int, witnesses: int) -> tuple[int, int, int]:
    """Returns the number of packets that are settled, the number mended, and the time of the last."""
    mended = 0
    for index in range(len(packets)):
        packet = packets[index]
        if time >= 0 and abs(packet.time - time) > JUMP_US:
            if index + witnesses >= len(packets):
                return index, mended, time
            for later in range(index + 1, min(index + 1 + WITNESSES, len(packets))):
                if abs(packets[later].time - time) <= JUMP_US < abs(packets[later].time - packet.time):
                    packet.time = time
                    mended += 1
                    break
        time = packet.time
    return len(packets), mended, time
