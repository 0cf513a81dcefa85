"""Train, strengthen, audit, harden and run network intrusion detectors."""

from importlib import import_module
from typing import Any

# Public names and their modules, imported on first use so that the command starts quickly.
_PUBLIC = {
    "demo": "workflow.demonstration",
    "run": "workflow.main_job",
    "inspect": "workflow.inspection",
    "read_flows": "read.load",
    "ReadOptions": "read.options",
    "train": "workflow.training",
    "evaluate": "workflow.evaluation",
    "synth": "workflow.synthesis",
    "audit": "workflow.auditing",
    "harden": "workflow.hardening",
    "write_threat_model": "schema.threat_files",
    "detect": "workflow.detection",
    "flows": "workflow.metering",
    "label": "workflow.labelling",
    "calibrate": "workflow.calibration",
    "reproduce": "papers.reproduction",
    "load_model": "detectors.model_file",
    "save_model": "detectors.model_file",
    "Model": "detectors.model",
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
