"""Who talked to whom, whatever the table calls it."""

import polars as pl

from nidsmith.io.columns.catalog import any_table, find
from nidsmith.table.flows import Flows


def endpoints(flows: Flows) -> dict[str, pl.Series]:
    """Those of src_ip, src_port, dst_ip, dst_port, protocol, flow_id and uid that the rows have."""
    named = (column for column in flows.layout.with_role("identifier") if column.name)
    found = {column.name: flows.extras[column.heading] for column in named if column.heading in flows.extras}
    for name, spellings in any_table().endpoints.items():
        for feature in find(flows.schema.names, spellings)[:1]:
            found[name] = flows.features[feature]
    return found
