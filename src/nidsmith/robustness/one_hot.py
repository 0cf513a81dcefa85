"""Finding the columns that spell out one category, of which a row has exactly one set."""

import re
from dataclasses import replace

import numpy as np

from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel

_FEWEST_ROWS = 30


def with_one_hot(threat_model: ThreatModel, schema: Schema, rows: np.ndarray) -> ThreatModel:
    """With the groups that `rows` show besides the declared ones.

    A group's columns stand side by side or begin with the same word, and add up to 1 in every row.
    """
    taken = {name for group in threat_model.one_hot for name in group}
    flags = [
        f.name for f in schema.features if f.kind == "binary" and f.name not in {*taken, *schema.derived}
    ]
    if len(rows) < _FEWEST_ROWS:
        return threat_model
    by_word: dict[str, list[str]] = {}
    for name in flags:
        by_word.setdefault(re.split(r"[\W_]", name)[0], []).append(name)
    groups = list(threat_model.one_hot)
    for candidates in (*by_word.values(), *(flags[start:] for start in range(len(flags)))):
        group = _leading_group([name for name in candidates if name not in taken], schema, rows)
        if len(group) > 1 and (candidates in by_word.values() or _side_by_side(group, schema)):
            groups.append(tuple(group))
            taken.update(group)
    return replace(threat_model, one_hot=tuple(groups))


def _leading_group(names: list[str], schema: Schema, rows: np.ndarray) -> list[str]:
    """The most of the first names that add up to 1, or none."""
    total = np.zeros(len(rows))
    for count, name in enumerate(names):
        if not (total + rows[:, schema.index[name]] <= 1).all():
            names = names[:count]
            break
        total += rows[:, schema.index[name]]
    varied = sum(rows[:, schema.index[name]].any() for name in names) > 1 if total.all() else False
    return names if varied else []


def _side_by_side(names: list[str], schema: Schema) -> bool:
    return schema.index[names[-1]] - schema.index[names[0]] == len(names) - 1
