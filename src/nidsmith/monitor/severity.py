"""How urgent an alert or an incident is."""

import polars as pl

from nidsmith.model.model import UNKNOWN_CLASS

SEVERITIES = ("high", "medium", "low")
# Classes have the names that the user's labels gave them, so these are matched loosely.
IS_SCAN = pl.col("class").str.contains("(?i)scan|probe|recon")
IS_FLOOD = pl.col("class").str.contains(r"(?i)flood|\bd?dos")
IS_BEACON = pl.col("class").str.contains(r"(?i)beacon|\bbot|\bc&?[2c]\b")
# Expects `inbound`, and `failed` for a connection that was refused or never answered.
IS_PROBE = (pl.col("inbound") & pl.col("failed") & ~IS_FLOOD).fill_null(False)


def severity(alerts: pl.Expr) -> pl.Expr:
    """From `class`, `src_inside`, `inbound` and `probe`. It rises only when the count gains a digit."""
    inside, is_named = pl.col("src_inside"), pl.col("class") != UNKNOWN_CLASS
    is_high = is_named & inside & (IS_SCAN | IS_BEACON | (alerts >= 10)) | IS_FLOOD & (alerts >= 1000)
    is_low = (pl.col("inbound") & (IS_SCAN | ~is_named)) | (~is_named & ~inside & (alerts < 10))
    place = pl.when("probe").then(2).when(is_high).then(0).when(is_low).then(2).otherwise(1)
    return place.cast(pl.UInt8).replace_strict(dict(enumerate(SEVERITIES))).alias("severity")
