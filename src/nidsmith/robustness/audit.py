"""How much of each attack class a detector still finds when the attacker changes its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError
from nidsmith.evaluation.confidence import weighted_proportion
from nidsmith.executors import open_executor
from nidsmith.model.model import Model
from nidsmith.phrases import listing
from nidsmith.robustness.findings import Audit, ClassFindings, RobustRecall
from nidsmith.robustness.measuring import AttackSample, measure
from nidsmith.robustness.one_hot import with_one_hot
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
_NAMED_FEATURES = 5


def audit_models(
    models: Sequence[Model], flows: Flows, threat_model: ThreatModel, seed: int, donors: Flows | None = None
) -> list[Audit]:
    """Prove and search on the same attack rows of `flows`, for models with one schema.

    The attacker knows the benign rows of `donors`.
    """
    targets = [ModelTarget(model) for model in models]
    audits = audit_targets(targets, models[0].schema, flows, threat_model, seed, donors, models)
    return [
        replace(audit, thresholds={head.name: head.threshold for head in model.heads})
        for audit, model in zip(audits, models, strict=True)
    ]


def audit_targets(
    targets: Sequence[Target],
    schema: Schema,
    flows: Flows,
    threat_model: ThreatModel,
    seed: int,
    donors: Flows | None = None,
    models: Sequence[Model | None] = (),
) -> list[Audit]:
    """Large classes are sampled, so time and memory are bounded, apart from one pass over all rows.

    Only targets whose `models` are given have a proof.
    """
    flows = require_labelled(flows)
    random, donors, weights = np.random.default_rng(seed), donors or flows, weights_of(flows)
    members = {name: _observed(flows, name) for name in flows.class_counts() if name != flows.benign}
    members = {name: indices for name, indices in members.items() if len(indices)}
    if not members:
        raise InputError(
            f"{flows.source} has no attack rows, only {flows.benign!r}. An audit changes attack rows."
        )
    alerts = _alerts(targets, schema, flows)
    total = int(_ROWS / (1 + len(schema.relations) / _RELATIONS_THAT_HALVE))
    most = max(equal_share(map(len, members.values()), total), _FEWEST_ROWS)
    drawn = [
        _draw(indices, alerts[:, indices], weights[indices], most, random) for indices in members.values()
    ]
    sources, stands_for = map(np.concatenate, zip(*drawn, strict=True))
    labels = np.repeat(np.arange(len(drawn)), [len(indices) for indices, _ in drawn])
    known = random.permutation(_observed(donors, donors.benign))[:_DONOR_ROWS]
    rows, known_rows = flows.take(sources).to_array(schema), donors.take(known).to_array(schema)
    threat_model = with_one_hot(threat_model, schema, np.concatenate([rows, known_rows]))
    sample = AttackSample(schema, threat_model, tuple(members), labels, rows, sources, stands_for)
    sampled = [name for name in members if len(members[name]) > most]
    benign, provable = _observed(flows, flows.benign), dict(enumerate(models))

    def audit(number: int, stream: np.random.Generator) -> Audit:
        target, model = targets[number], provable.get(number)
        pool = Donors.among(target, known_rows, known, rows)
        model = model if model and provable_heads(model) else None
        per_class, changed, indices = measure(sample, target, model, pool, stream)
        notes = [f"Audited a random {most:,} rows of each larger class: {', '.join(sampled)}."] * bool(
            sampled
        )
        if not len(pool.rows):
            notes.append(
                "No benign row passes, so only the guided search ran. Add benign rows for a stronger audit."
            )
        advance(1)
        return Audit(
            threat_model,
            _assumption(threat_model, per_class),
            seed,
            {},
            weighted_proportion(alerts[number, benign], weights[benign]),
            _overall(list(per_class.values())),
            per_class,
            tuple(notes),
            _with_changes(flows.take(np.sort(indices)), schema, changed[np.argsort(indices)]),
        )

    with open_executor() as threads, progress.task("Auditing", len(targets)) as advance:
        return list(threads.map(audit, range(len(targets)), random.spawn(len(targets))))


def _alerts(targets: Sequence[Target], schema: Schema, flows: Flows) -> np.ndarray:
    """Targets by rows."""
    found = np.zeros((len(targets), len(flows)), bool)
    for part in np.array_split(np.arange(len(flows)), -(-len(flows) // _BATCH)):
        rows = flows.take(part).to_array(schema)
        found[:, part] = [target.alerts(rows, part) for target in targets]
    return found


def _draw(
    indices: np.ndarray, alerts: np.ndarray, weights: np.ndarray, most: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sampled apart, rows with and without an alert give the clean rate of the whole class exactly."""
    strata = 2 ** np.arange(len(alerts)) @ alerts
    caps = np.ceil(np.bincount(strata) * most / len(strata)).astype(int)
    kept, stands_for = weighted_sample(strata, caps, random.random(len(strata)), weights)
    return indices[kept], stands_for


def _assumption(threat_model: ThreatModel, per_class: dict[str, ClassFindings]) -> str:
    frozen = list(dict.fromkeys(name for found in per_class.values() for name in found.frozen))
    always = [name for name in frozen if all(name in found.frozen for found in per_class.values())]
    parts = [listing(always, _NAMED_FEATURES)] * bool(always)
    if sometimes := [name for name in frozen if name not in always]:
        parts.append(f"for some classes {listing(sometimes, _NAMED_FEATURES)}")
    fixed = threat_model.fixed or "; ".join(parts) or "no feature"
    return f"Assumed fixed: {fixed}. Splitting a flow is outside the proof."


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
