"""How urgent an alert or an incident is."""

import polars as pl

from nidsmith.model.model import UNKNOWN_CLASS

SEVERITIES = ("high", "medium", "low")
# Classes have the names that the user's labels gave them, so these are matched loosely.
IS_SCAN = pl.col("class").str.contains("(?i)scan|probe|recon")
IS_FLOOD = pl.col("class").str.contains(r"(?i)flood|\bd?dos")
IS_BEACON = pl.col("class").str.contains(r"(?i)beacon|\bbot|\bc&?[2c]\b")
# Expects `inbound`, and `failed` for a connection that was refused or never answered.
IS_PROBE = (pl.col("inbound") & ~IS_FLOOD & (pl.col("failed") | IS_SCAN)).fill_null(False)
# From so many alerts on, an inside host's scan or beacon is urgent, and then anything else that has a name.
_FEW, _MANY = 3, 10
# Alerts in one minute.
BURST, _FLOOD = 100, 1000


def incident_severity() -> pl.Expr:
    """From `class`, `src_inside`, `inbound`, `probe`, and the counts `alerts`, `failed` and `peak`."""
    is_knocking = (pl.col("peak") < BURST) & (2 * pl.col("failed") > pl.col("alerts"))
    return _severity(pl.col("alerts"), pl.col("peak") >= _FLOOD, is_knocking)


def alert_severity() -> pl.Expr:
    """That of a small incident of such alerts."""
    return _severity(pl.lit(_FEW), pl.lit(False), pl.lit(False))


def _severity(alerts: pl.Expr, is_heavy: pl.Expr, is_knocking: pl.Expr) -> pl.Expr:
    inside, is_named = pl.col("src_inside"), pl.col("class") != UNKNOWN_CLASS
    enough = pl.when(IS_SCAN | IS_BEACON).then(_FEW).otherwise(_MANY)
    is_high = (is_named & inside & (alerts >= enough)) | (IS_FLOOD & is_heavy)
    is_low = (pl.col("inbound") & (is_knocking | ~is_named)) | (~is_named & ~inside & (alerts < _MANY))
    high, medium, low = map(pl.lit, SEVERITIES)
    ranked = pl.when("probe").then(low).when(is_high).then(high).when(is_low).then(low)
    return ranked.otherwise(medium).alias("severity")
