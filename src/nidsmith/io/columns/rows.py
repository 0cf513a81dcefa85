"""Leaving out rows that only the columns' meanings show to be no flows."""

import polars as pl

from nidsmith.io.chunk import TOTAL, TOTAL_OR_UNITS, Chunk, InputTable, ReadingNotes, leave_out
from nidsmith.io.columns.catalog import find
from nidsmith.io.columns.plan import Plan

# More rows than this without addresses, times and labels are flows that lack them.
_MOST_TOTALS = 3


class FlowFilter:
    """Drops a log's other events, and sums below a table, which say nothing of who, when or what."""

    def __init__(self, table: InputTable, plan: Plan) -> None:
        known, columns, sample = plan.format, plan.layout.columns, table.sample
        headings = [column.heading for column in columns]
        self._only = {h: pattern for name, pattern in known.only.items() for h in find(headings, [name])}
        self._needs = find(headings, known.needs) if table.keyed else []
        categories = {feature.name for feature in plan.schema.features if feature.kind == "category"}
        texts = (
            c.heading for c in columns if c.role in ("time", "identifier", "label") or c.name in categories
        )
        self._texts = [
            h for h in texts if not known.log and h in sample and 2 * sample[h].count() > sample.height
        ]

    def flows_only(self, chunk: Chunk, tally: ReadingNotes) -> Chunk:
        for heading, pattern in self._only.items():
            is_flow = chunk.frame[heading].cast(pl.String).str.contains(rf"(?i)^\s*({pattern})?\W*$")
            chunk = leave_out(chunk, ~is_flow.fill_null(True), f"not a flow, by its {heading}", tally)
        if self._needs and all(chunk.frame[heading].has_nulls() for heading in self._needs):
            other = chunk.frame.select(pl.all_horizontal(pl.col(self._needs).is_null())).to_series()
            chunk = leave_out(chunk, other, f"not a flow, since it has no {self._needs[0]}", tally)
        texts = [chunk.frame[heading] for heading in self._texts]
        if len(texts) > 2 and sum(not cells.has_nulls() for cells in texts) < 2:
            blanks = pl.DataFrame(
                [cells.cast(pl.String).str.contains(TOTAL).fill_null(True) for cells in texts]
            )
            if (totals := blanks.min_horizontal()).sum() <= _MOST_TOTALS:
                chunk = leave_out(chunk, totals, TOTAL_OR_UNITS, tally)
        return chunk
