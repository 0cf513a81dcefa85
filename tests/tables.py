"""Small seeded tables in a schema that nidsmith does not know."""

import numpy as np
import polars as pl

from nidsmith.io.load import read_flows

SIZES = {"benign": 1200, "flood": 200, "scan": 60}


def toy_table(seed=0, sizes=SIZES):
    """Each attack class stands out in one column."""
    random = np.random.default_rng(seed)
    label = np.repeat(list(sizes), list(sizes.values()))
    place = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    rows = len(label)
    table = pl.DataFrame(
        {
            "packets": random.poisson(np.where(place == 1, 60, 10)),
            "seconds": random.lognormal(np.where(place == 2, -6, 0), 0.7),
            "size": random.normal(np.where(place > 2, 900, 500), 50),
            "service": random.choice(["web", "dns", "mail"], rows),
            "label": label,
        }
    )
    return table[random.permutation(rows)]


def toy_flows(seed=0, sizes=SIZES):
    return read_flows(toy_table(seed, sizes))
