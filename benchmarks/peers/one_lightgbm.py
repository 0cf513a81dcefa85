"""Read a Zeek log with polars, and fit one LightGBM of 150 trees on as many rows. Usage: FILE FEATURES"""

import sys

import lightgbm
import numpy as np
import polars as pl

table = pl.read_csv(sys.argv[1], separator="\t", comment_prefix="#", has_header=False, null_values="-")
numbers = table.select(pl.selectors.numeric()).fill_null(0).to_numpy()
random = np.random.default_rng(0)
# The log has no labels and too few numbers, so both are made from its own.
rows = np.log1p(numbers[:, 1:]) @ random.random((numbers.shape[1] - 1, int(sys.argv[2])))
labels = rows[:, 0] + random.normal(size=len(rows)) > np.quantile(rows[:, 0], 0.8)
lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(rows, labels), 150)
