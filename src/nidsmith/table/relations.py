"""Giving a table the relations that its rows obey."""

from dataclasses import replace

import numpy as np

from nidsmith.schema.learning import learn_relations
from nidsmith.schema.validity import breaks
from nidsmith.table.flows import Flows
from nidsmith.table.sampling import equal_share, weighted_sample, weights_of

MAX_ROWS = 20_000
# Meters err on a few rows. A relation that fails on more than this does not describe the table.
_CONTRADICTED_SHARE = 0.1


def with_relations(flows: Flows) -> Flows:
    """With learnt relations if the schema has none, else without those that the rows contradict.

    It reads at most 20,000 rows, with an even share for each class, and takes about a second.
    """
    schema, rows = flows.schema, _even_sample(flows.observed()).to_array()
    if not len(rows):
        return flows
    if not schema.relations:
        return replace(flows, schema=learn_relations(schema, rows))
    wrong = [rule for rule in schema.relations if breaks(schema, rule, rows).mean() > _CONTRADICTED_SHARE]
    if not wrong:
        return flows
    note = (
        f"{flows.source} contradicts {len(wrong)} relations of the {schema.meter} meter, such as "
        f"'{wrong[0]}'. They are not enforced."
    )
    kept = tuple(rule for rule in schema.relations if rule not in wrong)
    return replace(flows, schema=replace(schema, relations=kept), notes=(*flows.notes, note))


def _even_sample(flows: Flows) -> Flows:
    """In random order, with an even share for each class, so that a rare class has its say."""
    random, classes = np.random.default_rng(0), flows.classes.fill_null("").rank("dense").to_numpy()
    cap = equal_share(np.bincount(classes), MAX_ROWS)
    kept, _ = weighted_sample(classes, cap, random.random(len(flows)), weights_of(flows))
    return flows.take(random.permutation(kept))
