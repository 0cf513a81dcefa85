"""The nearest training rows vote. A class with far fewer rows than there are neighbours rarely wins."""

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.detectors.learners.baselines import scaled_sample
from nidsmith.model.scaled.neighbours import Neighbours
from nidsmith.model.settings import MAX_ROWS


def fit(
    examples: Examples, seed: int, log: bool = True, max_rows: int = MAX_ROWS["knn"], n_neighbors: int = 0
) -> Neighbours:
    inputs, rows, labels, weights = scaled_sample(examples, seed, log, max_rows)
    counts = np.array([[len(examples.classes)], [min(n_neighbors, len(rows))]], np.int32)
    return Neighbours(*inputs, inputs.coded(rows), labels, weights, *counts)
