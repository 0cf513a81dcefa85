"""Meters mutated captures: python -m capture.fuzz COUNT [CAPTURE...], with NUMBA_BOUNDSCHECK=1.

Exits with 0 only if every one is either refused with InputError or has all its packets accounted for.
"""

import faulthandler
import random
import sys
from pathlib import Path

import numba
from capture.frames import EPOCH, datagram, framed, pcap, pcapng
from capture.test_formats import FOUR, SIX, WRAPPINGS, fragments_of, with_extension_headers
from capture.test_meter import unruly_traffic

from nidsmith.capture.meter import Meter
from nidsmith.capture.profiles import PROFILES
from nidsmith.errors import InputError

SEED_BYTES = 6000
HANG_SECONDS = 60
EDGES = [
    b"\0",
    b"\xff",
    b"\x80",
    b"\0\0",
    b"\xff\xff",
    bytes(4),
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"\x0c\0\0\0",
]


def built_seeds():
    frames = framed(packet._replace(payload=packet.payload % 9) for packet in unruly_traffic(1, 30))
    frames += [
        (EPOCH, frame) for frame in (*fragments_of(FOUR), *fragments_of(SIX), with_extension_headers())
    ]
    seeds = [
        pcap(frames),
        pcap(frames, order=">", nanoseconds=True, snap=58),
        pcapng(frames),
        pcapng(frames, ">"),
    ]
    for link, wrap in WRAPPINGS.values():
        seeds.append(pcap([(EPOCH, wrap(datagram(one._replace(payload=2)))) for one in (FOUR, SIX)], link))
    return seeds


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4, 16, 64])):
        place, other, choice = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1), rng.random()
        if choice < 0.9:
            patch = rng.choice(EDGES) if choice < 0.4 else rng.randbytes(rng.choice([1, 1, 2, 4]))
            content[place : place + len(patch)] = patch
        elif choice < 0.97:
            content[place : place + rng.randrange(40)] = content[other : other + rng.randrange(40)]
        else:
            del content[place:]
    return bytes(content)


def check(content, rng):
    """How the capture ended: refused, faulty or whole."""
    meter = Meter(rng.choice(list(PROFILES.values())), capacity=rng.choice([2, 64]))
    # Small chunks end the buffer right behind a packet, where a read past its end is out of bounds.
    size = rng.choice([29, 500, SEED_BYTES])
    try:
        frames = [
            frame for at in range(0, len(content), size) for frame in meter.feed(content[at : at + size])
        ]
        frames += meter.finish()
    except InputError:
        return "refused"
    account = meter.account
    assert account.packets == account.packets_in_flows + sum(account.skipped.values())
    assert account.flows == sum(map(len, frames))
    frames[-1].tags["time"].to_list()
    return "faulty" if account.fault else "whole"


def main(count, paths):
    assert numba.config.BOUNDSCHECK, "set NUMBA_BOUNDSCHECK=1, and NUMBA_CACHE_DIR to a folder for that build"
    seeds = built_seeds() + [Path(path).read_bytes()[:SEED_BYTES] for path in paths]
    endings = dict.fromkeys(["refused", "faulty", "whole"], 0)
    for number in range(count):
        if number % 100 == 0:
            faulthandler.dump_traceback_later(HANG_SECONDS * (1 if number else 10), exit=True)
        rng = random.Random(number)
        try:
            endings[check(mutated(rng.choice(seeds), rng), rng)] += 1
        except Exception as error:
            error.add_note(f"in mutation {number}")
            raise
    sys.stdout.write(" ".join(f"{ending}={total}" for ending, total in endings.items()))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
