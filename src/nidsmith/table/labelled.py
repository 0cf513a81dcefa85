"""What a table must hold before it can be measured or trained on."""

from dataclasses import replace

from nidsmith.errors import InputError
from nidsmith.phrases import listing
from nidsmith.schema.schema import UNKNOWN_METER
from nidsmith.table.flows import Flows

MAX_CLASSES = 200


def require_labelled(flows: Flows) -> Flows:
    """The rows that have a class, with a note if others were left out."""
    missing = flows.classes.null_count()
    if not len(flows):
        raise InputError(f"{flows.source} has no rows.")
    if missing == len(flows):
        texts = [f.name for f in flows.schema.features if f.kind == "category"]
        hint = (
            f" (its text columns are {texts[-5:]})" if texts and flows.schema.meter == UNKNOWN_METER else ""
        )
        raise InputError(
            f"{flows.source} has no labels. Name the label column with --label{hint}, or add labels with "
            "'nidsmith label'."
        )
    if not missing:
        return flows
    kept = flows.take(flows.classes.is_not_null().to_numpy())
    return replace(kept, notes=(*flows.notes, f"Left out {missing:,} rows that have no label."))


def require_trainable(flows: Flows) -> Flows:
    flows = require_labelled(flows)
    counts = flows.observed().class_counts()
    if flows.benign not in counts:
        raise InputError(
            f"{flows.source} has no benign rows, only the classes {list(counts)[:10]}. A threshold is set on "
            "benign rows: add some, or name their label with --benign."
        )
    if counts[flows.benign] < 2:
        raise InputError(f"{flows.source} has only 1 benign row. Setting a threshold takes many: add more.")
    if all(column.head(99).n_unique() == 1 and column.n_unique() == 1 for column in flows.features):
        raise InputError(
            f"{flows.source}: no feature varies, so no detector can tell one flow from another. "
            f"Each of {listing(flows.schema.names)} has one value in all rows. Add columns that differ."
        )
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"{flows.source} has {len(counts):,} classes, above the limit of {MAX_CLASSES}. Check that "
            "--label names the right column."
        )
    return flows
