"""Train, strengthen, audit, harden and run network intrusion detectors."""

from importlib import import_module
from typing import Any

# Public names and their modules, imported on first use so that the command starts quickly.
_PUBLIC = {
    "demo": "commands.demo",
    "run": "commands.run",
    "inspect": "commands.inspect",
    "read_flows": "io.load",
    "ReadOptions": "io.options",
    "train": "commands.train",
    "evaluate": "commands.evaluate",
    "compare": "commands.compare",
    "convert": "commands.convert",
    "attributions": "commands.attributions",
    "synth": "commands.synth",
    "load_synthesizer": "synthesis.file",
    "audit": "commands.audit",
    "harden": "commands.harden",
    "write_threat_model": "schema.threat_files",
    "detect": "commands.detect",
    "flows": "commands.flows",
    "label": "commands.label",
    "calibrate": "commands.calibrate",
    "export": "commands.export",
    "reproduce": "papers.reproduction",
    "load_model": "model.file",
    "save_model": "model.file",
    "Model": "model.model",
    "Detector": "estimator",
    "Sampler": "sampler",
    "Flows": "table.flows",
    "NidsmithError": "errors",
    "InputError": "errors",
    "ModelFileError": "errors",
    "TrainingError": "errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'nidsmith' has no attribute {name!r}")
    return getattr(import_module(f"nidsmith.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
