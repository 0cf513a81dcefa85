"""What to do next, the most urgent first."""

from collections.abc import Iterator, Sequence

from nidsmith.evaluation.leaks import Leak
from nidsmith.evaluation.scorecard import Scorecard
from nidsmith.model.provenance import Calibration
from nidsmith.phrases import listing
from nidsmith.report.robustness import exposed_classes
from nidsmith.report.scores import weak_classes
from nidsmith.robustness.findings import Audit
from nidsmith.schema.assumed_threat import ASSUMED

_NOTABLE_OVERLAP = 0.1


def next_steps(
    scores: Scorecard, calibration: Calibration, audit: Audit | None, leaks: Sequence[Leak], split: str
) -> Iterator[str]:
    if scores.overlap and scores.overlap.share >= _NOTABLE_OVERLAP:
        yield "Test again on rows that are not in training."
    if leaking := [leak.column for leak in leaks if leak.role == "feature"]:
        yield f"Check {listing(leaking, 3)}: alone, each gives the label away, perhaps only in this data."
    if scores.over_budget:
        yield "Run 'nidsmith calibrate' on recent benign traffic, to bring false alarms back to the budget."
    elif calibration.notes:
        yield "Add benign rows: there are too few to support the false-alarm rate."
    if weak := weak_classes(scores.metrics):
        yield f"Label more real {listing(weak, 3)} flows, or cover them with another tool."
    if audit and audit.threat_model.name == ASSUMED:
        yield "The threat model is an assumption: edit its file, and run again with --threat-model."
    elif audit and (exposed := [name for name in exposed_classes(audit) if name not in weak]):
        yield f"Do not rely on it alone for {listing(exposed, 3)}, which an attacker can hide."
    if split == "random":
        yield "These scores come from a random split: confirm them on later traffic with 'nidsmith evaluate'."
    yield "Run the model on your traffic with 'nidsmith detect'."
