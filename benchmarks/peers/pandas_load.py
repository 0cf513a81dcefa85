"""The usual way to load CIC-IDS2017: trim the headings, then drop rows with NaN or Infinity."""

import sys

import numpy as np
import pandas as pd

table = pd.read_csv(sys.argv[1], encoding_errors="replace")
table.columns = table.columns.str.strip()
table = table.replace([np.inf, -np.inf], np.nan)
if "--inspect" in sys.argv:
    print(table["Label"].value_counts(), table.isna().sum(), table.duplicated().sum())
else:
    print(len(table.dropna()))
