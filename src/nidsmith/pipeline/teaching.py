"""What ignore rules teach a new model."""

from dataclasses import replace

import numpy as np
import polars as pl

from nidsmith.features.events import events_of
from nidsmith.features.memory import CHANNEL
from nidsmith.model.model import Model
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.model.trees.veto import benign_above
from nidsmith.monitor.allowlist import Allowlist
from nidsmith.pipeline.screening import Traffic, with_familiarity
from nidsmith.table.flows import Flows, concat


def relabelled(flows: Flows, allowlist: Allowlist) -> Flows:
    """With the attack rows that the rules match as benign."""
    changed = allowlist.benign(flows, flows.classes) & ~flows.is_class(flows.benign)
    if not changed.any():
        return flows
    benign = pl.when(pl.Series(changed)).then(pl.lit(flows.benign))
    tags = flows.tags.with_columns(benign.otherwise(name).alias(name) for name in ("class", "label"))
    note = f"The ignore rules made {changed.sum():,} of the attack rows benign."
    return replace(flows, tags=tags, notes=(*flows.notes, note))


def set_aside(traffic: Traffic, allowlist: Allowlist | None) -> Traffic:
    """With pinpointed flows among the suspects, unless they are most of the traffic. See `taught`."""
    if allowlist is None or not 0 < (found := allowlist.pinpointed(traffic.flows)).mean() < 0.5:
        return traffic
    suspects = concat([traffic.suspects, traffic.flows.take(found)])
    return replace(traffic, flows=traffic.flows.take(~found), suspects=suspects)


def taught(
    model: Model, traffic: Traffic | None, allowlist: Allowlist | None
) -> tuple[Model, Traffic | None]:
    """A model that passes the channels which the rules silence, and the traffic without such suspects.

    They are remembered, not fitted: learnt as benign, one printer's beacon would hide all others.
    """
    if traffic is None or allowlist is None or model.episodes is None:
        return model, traffic
    suspects, silenced = traffic.suspects, []
    is_harmless = allowlist.benign(suspects, suspects.classes) | suspects.is_class(suspects.benign)
    for flows, known in ((suspects, is_harmless), (traffic.flows, False)):
        verdicts = model.judge(model.encode(with_familiarity(flows, model.memory)), alerts_only=True)
        named = pl.Series(model.verdict_names).gather(verdicts.labels)
        silenced.append(events_of(flows)[known | (verdicts.alert & allowlist.benign(flows, named))])
    events = np.concatenate(silenced)
    if not len(events):
        return model, traffic
    feature = model.schema.index["familiarity"]
    heads = tuple(
        replace(head, scorer=benign_above(head.scorer, feature, CHANNEL))
        if isinstance(head.scorer, TreeEnsemble)
        else head
        for head in model.heads
    )
    step = f"Passes the sources, destinations and ports of {len(events):,} flows that ignore rules silenced."
    model = replace(
        model,
        heads=heads,
        episodes=replace(model.episodes, memory=model.episodes.memory.vouching_for(events)),
        provenance=replace(model.provenance, steps=(*model.provenance.steps, step)),
    )
    return model, replace(traffic, suspects=suspects.take(~is_harmless))
