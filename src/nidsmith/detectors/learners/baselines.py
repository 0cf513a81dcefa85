"""What the five standard detectors share. scikit-learn fits them, and their `settings` are its parameters."""

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.model.scaled.scorer import Inputs

# The margin by which a class without rows loses.
ABSENT = 1e5


def finite(rows: np.ndarray) -> np.ndarray:
    """scikit-learn's trees take NaN but refuse infinity, and add up whole columns in float32."""
    return rows.clip(-1e30, 1e30)


def scaled_sample(
    examples: Examples, seed: int, log: bool, limit: int
) -> tuple[Inputs, np.ndarray, np.ndarray, np.ndarray]:
    """The scaling, then the rows, labels and weights of about `limit` examples at most."""
    kept = examples.thinned(limit, np.random.default_rng(seed))
    inputs = Inputs.fit(examples.schema, examples.rows, log)
    return inputs, kept.rows, kept.labels.astype(np.int32), kept.weights.astype(np.float32)
