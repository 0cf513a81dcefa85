"""What a model is made of and where it came from."""

from collections.abc import Mapping, Sequence

from nidsmith.model.model import Model
from nidsmith.report.document import Bars, Cell, Section, Table, Text
from nidsmith.report.wording import percent

_SHOWN_FEATURES = 15


def importance_section(importance: Mapping[str, float]) -> Section:
    names = list(importance)[:_SHOWN_FEATURES]
    chart = Bars(
        "What drove the alerts on the test rows",
        "Share, with every class counting alike",
        names,
        {"Share": [importance[name] for name in names]},
    )
    return Section("Feature importance", [chart] if names else [])


def provenance_section(model: Model, facts: Mapping[str, str]) -> Section:
    provenance, calibration = model.provenance, model.provenance.calibration
    rows: list[Sequence[Cell]] = [
        *facts.items(),
        ["Meter", f"{model.schema.meter}, {len(model.schema.features)} features"],
        ["Detector", f"{provenance.settings.detector}, seed {provenance.settings.seed}"],
        ["Training rows", f"{sum(provenance.rows.values()):,}, fingerprint {provenance.fingerprint[:16]}"],
        [
            "Thresholds",
            f"Set for {percent(calibration.false_alarms)} false alarms: {calibration.alarms:,} of "
            f"{calibration.benign_rows:,} held-out benign training rows raise an alert.",
        ],
        ["Versions", ", ".join(f"{name} {version}" for name, version in provenance.versions.items())],
    ]
    heads = Table(
        "Heads: a flow raises an alert if any of them does",
        ["Head", "Role", "Share of the budget", "Threshold (log-odds)"],
        [[head.name, head.role, percent(head.share), head.threshold] for head in model.heads],
    )
    return Section("Provenance", [Table("", ["Item", "Value"], rows), heads, *map(Text, provenance.steps)])
