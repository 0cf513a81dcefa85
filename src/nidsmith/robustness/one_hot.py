"""Finding the columns that spell out one category, of which a row has exactly one set."""

import re
from dataclasses import replace

import numpy as np

from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel

_FEWEST_ROWS, _MOST_ROWS = 30, 20_000


def with_one_hot(threat_model: ThreatModel, schema: Schema, rows: np.ndarray) -> ThreatModel:
    """With the groups that `rows` show, besides the declared ones.

    A group's columns begin with the same word or stand side by side, and add up to 1 in every row.
    """
    groups, rows = list(threat_model.one_hot), rows[:: len(rows) // _MOST_ROWS + 1]
    taken = schema.derived.union(*groups) if len(rows) >= _FEWEST_ROWS else set(schema.names)
    flags = {
        k: rows[:, k] for k, f in enumerate(schema.features) if f.kind == "binary" and f.name not in taken
    }

    def add_if_group(members: list[int]) -> None:
        if sum(flags[k].any() for k in members) > 1 and np.all(sum(flags[k] for k in members) == 1):
            groups.append(tuple(schema.names[k] for k in members))
            for k in members:
                del flags[k]

    by_word: dict[str, list[int]] = {}
    for k in flags:
        by_word.setdefault(re.split(r"[\W_]", schema.names[k])[0], []).append(k)
    for members in by_word.values():
        add_if_group(members)
    for start in [k for k in flags if flags[k].any()]:
        end, total = start, np.zeros(len(rows))
        while end in flags and total.max() <= 1 and not total.all():
            end, total = end + 1, total + flags[end]
        add_if_group(list(range(start, end)))
    return replace(threat_model, one_hot=tuple(groups))
