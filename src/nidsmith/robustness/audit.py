"""How much of each attack class a detector still finds when the attacker changes its rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError
from nidsmith.evaluation.confidence import weighted_proportion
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
from nidsmith.table.sampling import equal_share, weighted_sample, weights_of

# Attack rows audited in all, where there are no relations to repair. With 40 relations, half as many.
_ROWS = 21_000
_RELATIONS_THAT_HALVE = 40
_FEWEST_ROWS = 100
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
    """Large classes are sampled, so time and memory are bounded, apart from one pass over all rows."""
    flows = require_labelled(flows)
    random, donors = np.random.default_rng(seed), donors or flows
    members = {name: _observed(flows, name) for name in flows.class_counts() if name != flows.benign}
    members = {name: indices for name, indices in members.items() if len(indices)}
    if not members:
        raise InputError(
            f"{flows.source} has no attack rows, only {flows.benign!r}. An audit changes attack rows."
        )
    weights = weights_of(flows)

    def alerts(indices: np.ndarray) -> np.ndarray:
        batches = np.split(indices, range(_BATCH, len(indices), _BATCH))
        found = [target.alerts(flows.take(part).to_array(schema), part) for part in batches if len(part)]
        return np.concatenate([np.zeros(0, bool), *found])

    room = int(_ROWS / (1 + len(schema.relations) / _RELATIONS_THAT_HALVE))
    most = max(equal_share(map(len, members.values()), room), _FEWEST_ROWS)
    sources, stands_for = {}, {}
    for name, indices in members.items():
        # Sampled apart, rows with and without an alert give the clean rate of the whole class exactly.
        strata = alerts(indices).astype(int)
        caps = np.ceil(np.bincount(strata) * most / len(strata)).astype(int)
        kept, stands_for[name] = weighted_sample(strata, caps, random.random(len(strata)), weights[indices])
        sources[name] = indices[kept]
    rows = {name: flows.take(indices).to_array(schema) for name, indices in sources.items()}
    known = random.permutation(_observed(donors, donors.benign))[:_DONOR_ROWS]
    pool = Donors.among(target, donors.take(known).to_array(schema), known, np.concatenate([*rows.values()]))
    auditor = Auditor(target, provable, schema, threat_model, pool)

    per_class, evasive = {}, []
    with open_executor() as threads, progress.task("Auditing", len(members)) as advance:
        jobs = [
            threads.submit(auditor.audit, name, rows[name], sources[name], stands_for[name], stream)
            for name, stream in zip(members, random.spawn(len(members)), strict=True)
        ]
        for name, job in zip(members, jobs, strict=True):
            per_class[name], *changed = job.result()
            evasive.append(changed)
            advance(1)

    benign = _observed(flows, flows.benign)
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
        weighted_proportion(alerts(benign), weights[benign]),
        _overall(list(per_class.values())),
        per_class,
        tuple(notes),
        _with_changes(flows.take(np.sort(indices)), schema, changed_rows[np.argsort(indices)]),
    )


def _observed(flows: Flows, name: str) -> np.ndarray:
    return np.flatnonzero(flows.is_class(name) & (flows.tags["origin"] == "observed").to_numpy())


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
