"""The main job on simulated traffic, from packets to alerts."""

from dataclasses import dataclass, replace
from pathlib import Path

from nidsmith.errors import InputError
from nidsmith.files import PathLike, require_folder
from nidsmith.report.document import Document, Section, Text
from nidsmith.report.wording import listing
from nidsmith.workflow.detection import Detection, detect
from nidsmith.workflow.main_job import MODEL_FILE, run
from nidsmith.workflow.run_result import Run
from nidsmith.workflow.sample import write_capture, write_sample

DEFAULT_FOLDER = "nidsmith-demo"
_SIMULATED = (
    "The traffic is simulated: these figures show how nidsmith works, not how well it does on a network."
)
_LATER_SIZE = 2000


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
    result = run(write_sample(samples, seed).flows, out, seed=seed)
    write_capture(samples / "later.pcap", seed + 1, _LATER_SIZE)
    detection = detect(result.model, samples / "later.pcap", samples / "alerts.jsonl")
    steps = ("Run it on your own labelled flows: 'nidsmith run flows.csv --out results'.",)
    shown = Demo(**vars(replace(result, next_steps=steps)), detection=detection)
    shown.write_report(out)
    return shown
