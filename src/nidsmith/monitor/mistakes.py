"""Examples of false alarms and misses, where flows have labels."""

import polars as pl

from nidsmith.monitor.rules import ends_of
from nidsmith.table.flows import Flows

EXAMPLES = 10


def mistakes_in(flows: Flows, verdicts: pl.DataFrame) -> pl.DataFrame:
    """Flows whose label and alert disagree, summed as by `summed`. `verdicts` has a row for each flow."""
    ends = ends_of(flows).select("time", "src_ip", "dst_ip", "dst_port")
    rows = verdicts.hstack(ends).with_columns(
        label=flows.tags["label"],
        flows=pl.lit(1, pl.Int64),
    )
    return summed(rows.filter(pl.col("alert") == (flows.classes == flows.benign)))


def summed(mistakes: pl.DataFrame) -> pl.DataFrame:
    """For each label, verdict and source: a count, and the flow with the highest score. Most first."""
    keys = ("alert", "label", "class", "src_ip")
    example = pl.exclude("flows").get(pl.col("score").arg_max())
    groups = mistakes.group_by(keys).agg(example, pl.sum("flows")).select(mistakes.columns)
    ranked = groups.sort("flows", "score", "row", descending=[True, True, False])
    # Far more than are shown, since a group may lead only once the batches are added up.
    return ranked.filter(pl.int_range(pl.len()).over("alert") < 100 * EXAMPLES)
