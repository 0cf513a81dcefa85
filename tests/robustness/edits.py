"""Each change that the default threat models grant, made to the packets of one simulated conversation."""

import numpy as np

from nidsmith.capture.decode import TCP
from nidsmith.capture.tally import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG


def own(packets):
    return packets["src"] == packets["src"][0]


def up_to(most, random):
    """Often the limit itself."""
    return int(most * min(random.uniform(0, 1.5), 1))


def spread(total, count, random):
    return random.multinomial(total, random.dirichlet(np.full(count, 0.3))) if count else np.zeros(0, int)


def with_empty(packets, after, like):
    """A copy of the packet `like`, without payload, after each of these."""
    copies = np.repeat(like, len(after))
    copies["time"], copies["payload"] = packets["time"][after], 0
    copies["flags"] = np.where(copies["flags"] & RST, copies["flags"], ACK * (copies["protocol"] == TCP))
    return np.insert(packets, after + 1, copies)


def pad(packets, random):
    mine = np.flatnonzero(own(packets))
    most = max(packets["payload"][mine].sum(), 1460)
    packets["payload"][mine] += spread(up_to(most, random), len(mine), random)
    return packets


def add_packets(packets, random):
    count = up_to(max(own(packets).sum(), 10), random)
    return with_empty(packets, np.sort(random.integers(max(len(packets) - 1, 1), size=count)), packets[:1])


def acknowledge(packets, random):
    """A peer that answers at all answers the sender's packets once more."""
    asking = np.flatnonzero(own(packets)[:-1] & (random.random(len(packets) - 1) < random.uniform(0, 1.5)))
    answers = packets[~own(packets) & (packets["protocol"] == TCP)]
    return with_empty(packets, asking, answers[:1]) if len(answers) else packets


def _retimed(packets, added):
    """With the gap before each of the sender's later packets longer by so much."""
    gaps = np.zeros(len(packets), int)
    gaps[np.flatnonzero(own(packets))[1:]] = added
    packets["time"] += gaps.cumsum()
    return packets


def delay(packets, random):
    total = up_to(max(np.ptp(packets["time"]), 5_000_000), random)
    return _retimed(packets, spread(total, own(packets).sum() - 1, random))


def hurry(packets, random):
    waits = np.diff(packets["time"])[own(packets)[1:]]
    share = min(up_to(np.ptp(packets["time"]) / 5, random) / max(waits.sum(), 1), 1)
    return _retimed(packets, -(waits * share).astype(int))


def trim(packets, random):
    packets["payload"][own(packets)] -= packets["payload"][own(packets)] * up_to(20, random) // 100
    return packets


def drop_acknowledgements(packets, random):
    bare, most = (packets["flags"] == ACK) & (packets["payload"] == 0), own(packets).sum() // 5
    bare[-1] = False
    sides = [random.permutation(np.flatnonzero(bare & side))[:most] for side in (own(packets), ~own(packets))]
    return np.delete(packets, np.concatenate(sides))


def set_options(packets, random):
    """The peer echoes the header's size, and its window follows."""
    if packets["protocol"][0] == TCP:
        packets["header"] = 4 * random.integers(5, 16)
        packets["window"] = random.integers(65536, size=len(packets))
    return packets


def shrink_segments(packets, random):
    """The sender asks for smaller segments, so the peer cuts some of its own in two."""
    cut = np.flatnonzero(~own(packets) & (packets["payload"] > 1) & (packets["protocol"] == TCP))[:10]
    halves = packets[cut]
    halves["payload"] //= 2
    packets["payload"][cut] -= halves["payload"]
    return np.insert(packets, cut, halves)


def set_flags(packets, random):
    extra = random.choice([0, PSH, URG, ECE, CWR, PSH | URG], len(packets))
    packets["flags"] |= extra * own(packets) * (packets["protocol"] == TCP)
    return packets


def swap_fin_and_reset(packets, random):
    closing = own(packets) & (packets["flags"] & (FIN | RST) > 0)
    packets["flags"][closing] ^= FIN | RST
    return packets


def reset_at_once(packets, random):
    """In place of the closing handshake, if that saves no more than a fifth of the time."""
    end = np.argmax(own(packets) & (packets["flags"] & FIN > 0))
    if not end or np.ptp(packets["time"][: end + 1]) < 0.8 * np.ptp(packets["time"]):
        return packets
    packets["flags"][end] = RST
    return packets[: end + 1]


def pick_port(packets, random):
    if packets["protocol"][0] != 1:
        mine = own(packets)
        packets["dst_port"][mine] = packets["src_port"][~mine] = random.integers(1, 30000)
    return packets


def pick_flags(packets, random):
    """A FIN, null or ACK scan, which a closed port refuses just the same."""
    if not packets["payload"].any() and not (packets["flags"] == SYN | ACK).any():
        packets["flags"][own(packets)] = random.choice([0, ACK, FIN | PSH | URG])
    return packets


def pick_replies(packets, random):
    replies = np.repeat(packets, np.where(own(packets), 1, random.integers(0, 40, len(packets))))
    replies["payload"][~own(replies)] = random.integers(1400, size=(~own(replies)).sum())
    replies["flags"][~own(replies)] &= ~FIN
    return replies


def together(*edits):
    def edit(packets, random):
        for one in edits:
            packets = one(packets, random)
        return packets

    edit.__name__ = "_and_".join(one.__name__ for one in edits)
    return edit


CLIENT = [
    *(pad, add_packets, delay, hurry, trim, drop_acknowledgements),
    *(set_options, shrink_segments, set_flags, swap_fin_and_reset, reset_at_once),
    together(add_packets, pad, delay, acknowledge, set_options, set_flags),
    together(hurry, trim, drop_acknowledgements, set_options),
]
SCANNER = [pick_port, pick_flags, together(pick_port, pad, delay, set_options)]
OWNER = [together(pick_port, pick_replies), together(add_packets, pad, delay, pick_replies, pick_port)]
