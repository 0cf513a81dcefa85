"""The built-in sample: a simulated capture, the rules that mark its attacks, and its labelled flows."""

from dataclasses import dataclass
from pathlib import Path

import tomli_w

from nidsmith.capture.pcap_writer import write_header, write_packets
from nidsmith.capture.simulate import DEFAULT_SIZE, label_rules, simulate
from nidsmith.files import PathLike, atomic_writer, write_bytes
from nidsmith.progress import task
from nidsmith.workflow.labelling import label


@dataclass(frozen=True)
class Sample:
    capture: Path
    rules: Path
    flows: Path


def write_capture(path: PathLike, seed: int = 0, size: int = DEFAULT_SIZE) -> None:
    """The headers of `size` benign conversations and a sixth as many attacks: 27 MB by default."""
    packets = simulate(seed, size)
    with atomic_writer(path) as file:
        write_header(file)
        write_packets(file, packets)


def write_sample(folder: PathLike, seed: int = 0, size: int = DEFAULT_SIZE) -> Sample:
    """Write capture.pcap, rules.toml and flows.csv. The same rules fit the capture of any seed."""
    sample = Sample(*(Path(folder) / name for name in ("capture.pcap", "rules.toml", "flows.csv")))
    with task("Simulating and metering a capture"):
        write_capture(sample.capture, seed, size)
        write_bytes(sample.rules, tomli_w.dumps(label_rules()).encode())
        label(sample.capture, sample.rules, sample.flows)
    return sample
