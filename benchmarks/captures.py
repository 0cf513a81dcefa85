"""Large simulated captures for timing, and a model to score them with."""

import numpy as np

import nidsmith
from benchmarks.harness import scratch
from nidsmith.capture.simulator.pcap_writer import SIMULATED, write_header, write_packets
from nidsmith.capture.simulator.simulate import simulate
from nidsmith.commands.demo import write_sample
from nidsmith.files import atomic_writer

WHOLE_PACKETS = 65535
ROUND_SECONDS = 60


def tiled_capture(packets: int, snap_length: int = WHOLE_PACKETS):
    """Rounds of the simulated traffic, each later and with other hosts: about 17 packets for each flow."""
    path = scratch(f"traffic-{packets}-{snap_length}.pcap")
    if not path.exists():
        traffic = simulate(seed=1, size=26_000, seconds=ROUND_SECONDS)
        with atomic_writer(path) as file:
            write_header(file, snap_length)
            for done in range(0, packets, len(traffic)):
                write_packets(file, traffic[: packets - done], snap_length)
                traffic["time"] += traffic["time"].max() - traffic["time"].min()
                traffic["src"] += 1 << 16
                traffic["dst"] += 1 << 16
    return path


def flood_capture(flows: int):
    """One SYN from each of `flows` addresses, within a minute: every flow is open at once."""
    path = scratch(f"flood-{flows}.pcap")
    packets = np.zeros(flows, SIMULATED)
    packets["time"] = np.linspace(1.7e15, 1.7e15 + 6e7, flows)
    packets["src"] = (10 << 24) + np.random.default_rng(0).permutation(flows)
    fixed = {"dst": 0xC0000201, "src_port": 40000, "dst_port": 80, "protocol": 6, "header": 20, "flags": 2}
    for name, value in fixed.items():
        packets[name] = value
    with atomic_writer(path) as file:
        write_header(file)
        write_packets(file, packets)
    return path


def sample_model():
    path = scratch("sample.nids")
    nidsmith.train(write_sample(scratch("sample")).flows, path)
    return path
