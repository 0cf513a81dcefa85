"""The main job on simulated traffic, from packets to alerts."""

from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from nidsmith.capture.simulator.pcap_writer import write_header, write_packets
from nidsmith.capture.simulator.simulate import DEFAULT_SIZE, label_rules, simulate
from nidsmith.commands.detect import Detection, detect
from nidsmith.commands.label import label
from nidsmith.commands.run import MODEL_FILE, run
from nidsmith.errors import InputError
from nidsmith.files import PathLike, atomic_writer, require_folder, write_bytes
from nidsmith.phrases import listing
from nidsmith.pipeline.result import Run
from nidsmith.progress import task
from nidsmith.report.document import Document, Section, Text

DEFAULT_FOLDER = "nidsmith-demo"
_SIMULATED = (
    "The traffic is simulated: these figures show how nidsmith works, not how well it does on a network."
)
_LATER_SIZE = 2000
# So few benign flows would leave the heads only a dozen false alarms to share at the default budget.
_FALSE_ALARMS = 0.005


@dataclass(frozen=True, repr=False)
class Demo(Run):
    """`detection` is the hardened model's run on a second capture."""

    detection: Detection
    simulated: bool = True

    def document(self) -> Document:
        document = super().document()
        return replace(
            document,
            title="nidsmith demo, on simulated traffic",
            subtitle=f"{_SIMULATED} {document.subtitle}",
        )

    def summary(self) -> Document:
        found = self.detection
        classes = listing(f"{count:,} {name}" for name, count in found.by_class.items())
        text = f"{found.alerts:,} alerts in {found.rows:,} flows ({classes}), written to {found.path}."
        document = super().summary()
        return replace(document, sections=[Section("On a second capture", [Text(text)]), *document.sections])


def demo(out: PathLike = DEFAULT_FOLDER, *, seed: int = 0) -> Demo:
    """Simulate a capture, meter and label it, run the main job, and detect on a second capture.

    The captures are only written to files. Nothing is sent, and no network or data is needed.
    """
    require_folder(out)
    samples = Path(out, "simulated")
    if Path(out, MODEL_FILE).exists() and not samples.is_dir():
        raise InputError(f"{out} holds a model that the demo did not make. Choose another folder with --out.")
    result = run(write_sample(samples, seed).flows, out, false_alarms=_FALSE_ALARMS, seed=seed, report=False)
    write_capture(samples / "later.pcap", seed + 1, _LATER_SIZE)
    detection = detect(result.model, samples / "later.pcap", samples / "alerts.jsonl")
    steps = ("Run it on your own traffic, with or without labels: 'nidsmith run conn.log --out results'.",)
    shown = Demo(**vars(replace(result, next_steps=steps)), detection=detection)
    shown.write_report(out)
    return shown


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
