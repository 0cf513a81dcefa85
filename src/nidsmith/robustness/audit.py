"""How much of each attack class a detector still finds when the attacker changes its rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError
from nidsmith.evaluation.confidence import proportion
from nidsmith.executors import open_executor
from nidsmith.model.model import Model
from nidsmith.robustness.class_audit import Auditor
from nidsmith.robustness.findings import Audit, ClassFindings, RobustRecall
from nidsmith.robustness.perturbations import differs
from nidsmith.robustness.proof.proof import provable_heads
from nidsmith.robustness.searches.state import Donors
from nidsmith.robustness.target import ModelTarget, Target
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel
from nidsmith.table.arrays import to_frame
from nidsmith.table.flows import ORIGIN, Flows
from nidsmith.table.labelled import require_labelled

# Attack rows audited in all, where there are no relations to repair. With 40 relations, half as many.
_ROWS = 21_000
_RELATIONS_THAT_HALVE = 40
_DONOR_ROWS = 4000
_BATCH = 100_000


def audit_model(
    model: Model, flows: Flows, threat_model: ThreatModel, seed: int, donors: Flows | None = None
) -> Audit:
    """Prove and search on the attack rows of `flows`. The attacker knows the benign rows of `donors`."""
    provable = model if provable_heads(model) else None
    audit = audit_target(ModelTarget(model), model.schema, flows, threat_model, seed, donors, provable)
    return replace(audit, thresholds={head.name: head.threshold for head in model.heads})


def audit_target(
    target: Target,
    schema: Schema,
    flows: Flows,
    threat_model: ThreatModel,
    seed: int,
    donors: Flows | None = None,
    provable: Model | None = None,
) -> Audit:
    """Large classes are sampled, so time and memory are bounded, apart from one pass over the benign rows."""
    flows = require_labelled(flows)
    random, donors = np.random.default_rng(seed), donors or flows
    members = {name: _observed(flows, name) for name in flows.class_counts() if name != flows.benign}
    members = {name: indices for name, indices in members.items() if len(indices)}
    if not members:
        raise InputError(
            f"{flows.source} has no attack rows, only {flows.benign!r}. An audit changes attack rows."
        )
    most = _rows_per_class([len(indices) for indices in members.values()], schema)
    sources = {name: np.sort(random.permutation(indices)[:most]) for name, indices in members.items()}
    rows = {name: flows.take(indices).to_array(schema) for name, indices in sources.items()}
    known = random.permutation(_observed(donors, donors.benign))[:_DONOR_ROWS]
    pool = Donors.among(target, donors.take(known).to_array(schema), known, np.concatenate([*rows.values()]))
    auditor = Auditor(target, provable, schema, threat_model, pool)
    weights = flows.tags["weight"].to_numpy()
    available = {name: round(weights[indices].sum(dtype=float)) for name, indices in members.items()}

    per_class, evasive = {}, []
    with open_executor() as threads, progress.task("Auditing", len(members)) as advance:
        jobs = [
            threads.submit(auditor.audit, name, rows[name], sources[name], available[name], stream)
            for name, stream in zip(members, random.spawn(len(members)), strict=True)
        ]
        for name, job in zip(members, jobs, strict=True):
            per_class[name], *changed = job.result()
            evasive.append(changed)
            advance(1)

    benign = _observed(flows, flows.benign)
    batches = (benign[start : start + _BATCH] for start in range(0, len(benign), _BATCH))
    alarms = sum(int(target.alerts(flows.take(part).to_array(schema), part).sum()) for part in batches)
    notes = []
    if sampled := [name for name in members if len(members[name]) > most]:
        notes.append(f"Audited a random {most:,} rows of each larger class: {', '.join(sampled)}.")
    if not len(pool.rows):
        notes.append(
            "No benign row passes, so only the guided search ran. Add benign rows for a stronger audit."
        )
    changed_rows, indices = map(np.concatenate, zip(*evasive, strict=True))
    return Audit(
        threat_model,
        seed,
        {},
        proportion(alarms, len(benign)),
        _overall(list(per_class.values())),
        per_class,
        tuple(notes),
        _with_changes(flows.take(np.sort(indices)), schema, changed_rows[np.argsort(indices)]),
    )


def _observed(flows: Flows, name: str) -> np.ndarray:
    return np.flatnonzero(flows.is_class(name) & (flows.tags["origin"] == "observed").to_numpy())


def _rows_per_class(sizes: list[int], schema: Schema) -> int:
    """The largest cap that keeps to the total, so that small classes are audited whole."""
    total = _ROWS / (1 + len(schema.relations) / _RELATIONS_THAT_HALVE)
    caps = np.arange(100, _ROWS + 1, 100)
    return int(max(caps[np.minimum.outer(caps, sizes).sum(axis=1) <= total], default=caps[0]))


def _overall(classes: list[ClassFindings]) -> RobustRecall:
    def mean(shares: list[float]) -> float:
        return float(np.average(shares, weights=[found.available_rows for found in classes]))

    clean, survived = mean([c.clean for c in classes]), mean([c.survived for c in classes])
    proved = [found.proved for found in classes if found.proved is not None]
    increase = 1 - survived / clean if clean else 0.0
    rows = sum(found.rows for found in classes)
    return RobustRecall(rows, clean, survived, mean(proved) if proved else None, 1 - survived, increase)


def _with_changes(flows: Flows, schema: Schema, rows: np.ndarray) -> Flows:
    """Cells that did not change stay exactly as they came, even categories that the model does not know."""
    changed = differs(rows, flows.to_array(schema))
    features = flows.features.with_columns(
        pl.when(pl.Series(mask)).then(column).otherwise(flows.features[column.name]).alias(column.name)
        for column, mask in zip(to_frame(schema, rows), changed.T, strict=True)
        if mask.any()
    )
    return replace(flows, features=features, tags=flows.tags.with_columns(origin=pl.lit("perturbed", ORIGIN)))
